#include "command/job.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "command/content.h"

static uint64_t draw_walked_key(const struct job *job, const struct variable *variable, const struct source *source,
                                uint64_t pass, uint64_t client) {
    uint64_t count = source->keys->count, parts = source->share.clients;
    uint64_t position = variable->kind == VARIABLE_KEY ? pass * job->key_count + variable->ordinal : pass;
    if (job->pattern != KEYS_PARTITIONED) return position % count;
    uint64_t size = share_size(count, parts, client);
    if (size == 0) return client % count; /* more clients than keys */
    return share_start(count, parts, client) + position % size;
}

static inline uint64_t draw_size(const struct job *job, struct source *source, const uint64_t *numbers,
                                 uint32_t drawn) {
    const struct values *values = source->values;
    const struct keys *keys = source->keys;
    if (!values->options->size_by_key || job->first_key >= drawn || keys->count == 1)
        return values_draw_size(values, &source->random);
    __uint128_t offset = numbers[job->first_key] - keys->min;
    return values->smallest + (uint64_t)(offset * (values->largest - values->smallest) / (keys->count - 1));
}

/* The variables are the digits of the pass, each in its own base. */
static void enumerate(const struct job *job, struct source *source, uint64_t pass, uint64_t *numbers) {
    for (uint32_t i = 0; i < job->variable_count; i++) {
        const struct variable *variable = &job->variables[i];
        if (i < job->key_variables && (variable->kind <= VARIABLE_RANGE || variable->kind == VARIABLE_ROW)) {
            bool is_key = variable->kind <= VARIABLE_NAMED_KEY;
            uint64_t base = is_key ? source->keys->count : variable->range.high - variable->range.low + 1;
            numbers[i] = (is_key ? source->keys->min : variable->range.low) + pass % base;
            pass /= base;
        } else if (variable->kind == VARIABLE_SIZE) {
            numbers[i] = draw_size(job, source, numbers, i);
        }
    }
    if (job->tag != NO_VARIABLE)
        numbers[job->tag] = source->tags[(job->every_tag ? pass : numbers[job->first_key]) % source->tag_count];
}

__attribute__((noinline)) static uint64_t draw_row(const struct job *job, const struct variable *variable,
                                                   const struct source *source, uint64_t thread_passes,
                                                   const uint64_t *numbers) {
    uint64_t position =
        job->row_follows_key ? numbers[job->first_key] - source->keys->min : share_turn(&source->share, thread_passes);
    return position % (variable->range.high + 1);
}

void job_draw(const struct job *job, struct source *source, uint64_t thread_passes, uint64_t client,
              const struct job_position *position, uint64_t *numbers) {
    const struct keys *keys = source->keys;
    struct random *random = &source->random;
    for (uint32_t i = 0; i < job->variable_count; i++) {
        const struct variable *variable = &job->variables[i];
        if (variable->kind <= VARIABLE_NAMED_KEY) {
            uint64_t offset;
            if (job->pattern == KEYS_UNIFORM) offset = random_below(random, keys->count);
            else if (job->pattern == KEYS_ZIPF) offset = keys_draw_zipf(keys, random);
            else if (job->pattern == KEYS_GAUSSIAN) offset = keys_draw_gaussian(keys, random);
            else if (job->pattern == KEYS_SEQUENTIAL)
                offset = draw_walked_key(job, variable, source, share_turn(&source->share, thread_passes), client);
            else offset = draw_walked_key(job, variable, source, position->passes, client);
            numbers[i] = keys->min + offset;
        } else if (variable->kind == VARIABLE_SIZE) {
            numbers[i] = draw_size(job, source, numbers, i);
        } else if (variable->kind == VARIABLE_RANGE) {
            numbers[i] = variable->range.low + random_below(random, variable->range.high - variable->range.low + 1);
        } else if (variable->kind >= VARIABLE_ROW) {
            if (variable->kind == VARIABLE_ROW) numbers[i] = draw_row(job, variable, source, thread_passes, numbers);
            else numbers[i] = variable->kind == VARIABLE_WRITER ? source->writer : thread_passes;
        } else {
            numbers[i] = variable->kind == VARIABLE_CURSOR ? position->cursor : random_next(random);
        }
    }
    /* The tag follows the key's number, so that a GET finds what a SET of that number wrote. */
    if (job->tag != NO_VARIABLE)
        numbers[job->tag] =
            source->tags[numbers[job->first_key == NO_VARIABLE ? job->tag : job->first_key] % source->tag_count];
    if (job->enumerates) enumerate(job, source, thread_passes, numbers);
}

void job_stamp(const struct job *job, struct stamp stamp, uint64_t *numbers) {
    stamp_pack(stamp, numbers + job->stamp);
    /* The stamp is part of the value's size. */
    if (job->variables[1].kind == VARIABLE_SIZE) numbers[1] -= numbers[1] < STAMP_SIZE ? numbers[1] : STAMP_SIZE;
}

#define PAIRS(tens) tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
static const char digit_pairs[] =
    PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5") PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");

/* Eight digits at once, a byte each in the order of writing: halves, then pairs, then digits, each by one
 * multiplication that divides every lane. */
static inline uint64_t eight_digits(uint32_t number) {
    uint64_t halves = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = (halves * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t pairs = (halves - 100 * hundreds) << 16 | hundreds;
    uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return htole64(((pairs - 10 * tens) << 8 | tens) + 0x3030303030303030);
}

static inline char *write_padded(char *out, uint64_t number) {
    uint64_t high = 0x3030303030303030;
    if (number >= 100000000) {
        high = eight_digits((uint32_t)(number / 100000000) * 10000);
        number %= 100000000;
    }
    uint64_t low = eight_digits((uint32_t)number);
    memcpy(out, &high, 4);
    memcpy(out + 4, &low, 8);
    return out + PADDED_DIGITS;
}

static inline unsigned count_digits(uint64_t number) {
    // clang-format off
    static const uint64_t powers[] = {
        0, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000, 100000000000,
        1000000000000, 10000000000000, 100000000000000, 1000000000000000, 10000000000000000,
        100000000000000000, 1000000000000000000, 10000000000000000000ULL};
    // clang-format on
    unsigned guess = (64 - (unsigned)__builtin_clzll(number | 1)) * 1233 >> 12; /* 1233/4096 is log10(2) */
    return guess + (number >= powers[guess]);
}

static inline char *write_decimal(char *out, uint64_t number) {
    char *end = out + count_digits(number), *at = end;
    for (; at - out >= 2; number /= 100) {
        at -= 2;
        memcpy(at, digit_pairs + 2 * (number % 100), 2);
    }
    if (at > out) *out = (char)('0' + number);
    return end;
}

static inline char *write_fixed_hole(const struct piece *piece, const uint64_t *numbers, char *out) {
    if (piece->hole == HOLE_PADDED) return write_padded(out, numbers[piece->variable]);
    if (piece->hole == HOLE_NONE) return out;
    if (piece->hole == HOLE_STAMP) return mempcpy(out, numbers + piece->variable, STAMP_SIZE);
    for (int i = 0; i < TAG_LETTERS; i++) *out++ = (char)(numbers[piece->variable] >> 8 * i);
    return out;
}

static inline uint64_t argument_length(const struct piece *piece, const uint64_t *numbers) {
    uint64_t length = piece->constant;
    for (const struct piece *part = piece + 1; part <= piece + piece->parts; part++) {
        if (part->hole == HOLE_DECIMAL) length += count_digits(numbers[part->variable]);
        if (part->hole == HOLE_DATA) length += numbers[part->variable];
    }
    return length;
}

/* Not inlined, so that other holes do not pay for its registers. */
__attribute__((noinline)) static char *write_content(const struct piece *piece, const uint64_t *numbers, char *out) {
    uint64_t number = numbers[piece->variable];
    if (piece->hole == HOLE_FIELD) return mempcpy(out, piece->cells[number].bytes, piece->cells[number].length);
    if (piece->hole == HOLE_FLOAT) return content_write_float(out, number);
    if (piece->hole == HOLE_VECTOR) return content_write_vector(out, number, piece->constant);
    uint64_t length = argument_length(piece, numbers);
    for (const struct piece *part = piece + 1; part <= piece + piece->parts; part++) {
        if (part->hole == HOLE_FIELD) length += part->cells[numbers[part->variable]].length;
        if (part->hole == HOLE_FLOAT) length += content_float_length(numbers[part->variable]);
        if (part->hole == HOLE_VECTOR) length += part->constant;
    }
    return write_decimal(out, length);
}

char *pattern_write(const struct pattern *pattern, const struct values *values, const uint64_t *numbers, char *out) {
    const char *text = pattern->text.bytes;
    for (size_t i = 0; i < pattern->piece_count; i++) {
        const struct piece *piece = &pattern->pieces[i];
        out = mempcpy(out, text, piece->text_length);
        text += piece->text_length;
        if (piece->hole == HOLE_LENGTH) out = write_decimal(out, argument_length(piece, numbers));
        else if (piece->hole == HOLE_DECIMAL) out = write_decimal(out, numbers[piece->variable]);
        else if (piece->hole < HOLE_DATA) out = write_fixed_hole(piece, numbers, out);
        else if (piece->hole != HOLE_DATA) out = write_content(piece, numbers, out);
        else
            out = values_write(values, out, numbers[piece->variable],
                               values->options->random ? numbers[piece->variable + 1] : 0);
    }
    return out;
}

void pattern_patch(const struct pattern *pattern, const uint64_t *numbers, char *out) {
    /* The last piece has no hole. */
    for (const struct piece *piece = pattern->pieces, *last = piece + pattern->piece_count - 1; piece < last; piece++)
        out = write_fixed_hole(piece, numbers, out + piece->text_length);
}

void job_patch_copies(const struct job *job, struct source *source, uint64_t *thread_passes, size_t copies,
                      uint64_t *numbers, char *out) {
    const struct pattern *pattern = &job->steps[0].request;
    const size_t size = pattern->max_size;
    if (job->pattern == KEYS_UNIFORM && pattern->piece_count == 2) {
        /* One uniform key, as in SET and GET. Locals, since a write through `out` could alias anything else. */
        struct random random = source->random;
        const uint64_t min = source->keys->min, count = source->keys->count;
        for (char *hole = out + pattern->pieces[0].text_length; copies > 0; copies--, hole += size)
            write_padded(hole, min + random_below(&random, count));
        source->random = random;
        return;
    }
    for (; copies > 0; copies--, out += size) {
        job_draw(job, source, (*thread_passes)++, 0, &(struct job_position){0}, numbers);
        pattern_patch(pattern, numbers, out);
    }
}

void job_name_write(const struct job *job, const struct source *source, uint64_t serial, struct buffer *key) {
    const struct pattern *pattern = &job->steps[0].key;
    const uint64_t numbers[] = {[NUMBER_OF_WRITER] = source->writer, [NUMBER_OF_WRITE] = serial};
    key->length = 0;
    char *end = pattern_write(pattern, source->values, numbers, buffer_reserve(key, pattern->max_size));
    key->length = (size_t)(end - key->bytes);
    *end = '\0';
}

static void pattern_free(struct pattern *pattern) {
    buffer_free(&pattern->text);
    free(pattern->pieces);
}

void job_free(struct job *job) {
    for (uint32_t i = 0; i < job->step_count + job->refills_on_miss; i++) {
        pattern_free(&job->steps[i].request);
        pattern_free(&job->steps[i].key);
    }
    free(job->steps);
    free(job->variables);
}
