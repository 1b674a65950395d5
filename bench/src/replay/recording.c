#include "replay/recording.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "options/parse.h"

/* An application that connects for each request shows as thousands of clients, more than a server lets in at once. */
enum { CONNECTIONS_BEFORE_REUSE = 1000 };
enum { DIGITS = 20, FRAMING = DIGITS + 5 };

/* A command is its count of words, then each word's length and kind, and its bytes. Numbers take 7 bits a byte. */
enum word_kind { WORD_PLAIN, WORD_KEY, WORD_BLOCK_OPTION, WORD_TIMEOUT, WORD_KINDS };

static char *pack_number(char *out, uint64_t number) {
    for (; number >= 128; number >>= 7) *out++ = (char)(number | 128);
    *out++ = (char)number;
    return out;
}

static uint64_t take_number(struct playback *playback) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)playback->recording->words.bytes[playback->at++];
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return number;
    }
}

static enum word_kind take_word(struct playback *playback, struct span *word) {
    uint64_t number = take_number(playback);
    *word = (struct span){playback->recording->words.bytes + playback->at, number / WORD_KINDS};
    playback->at += word->length;
    return (enum word_kind)(number % WORD_KINDS);
}

static enum word_kind kind_of(size_t word, struct key_range keys, struct blocking blocking) {
    if (blocking.kind == BLOCKS_BY_OPTION && (word == blocking.timeout || word + 1 == blocking.timeout))
        return WORD_BLOCK_OPTION;
    if (blocking.kind && word == blocking.timeout) return WORD_TIMEOUT;
    return word >= keys.first && word < keys.end && (word - keys.first) % keys.stride == 0 ? WORD_KEY : WORD_PLAIN;
}

size_t recording_pack(struct buffer *out, const struct span *words, size_t count, struct key_range keys,
                      struct blocking blocking) {
    size_t size = FRAMING;
    for (size_t i = 0; i < count; i++) size += words[i].length + FRAMING;
    char *at = pack_number(buffer_reserve(out, size), count);
    for (size_t i = 0; i < count; i++) {
        at = pack_number(at, words[i].length * WORD_KINDS + kind_of(i, keys, blocking));
        at = mempcpy(at, words[i].bytes, words[i].length);
    }
    out->length = (size_t)(at - out->bytes);
    return size;
}

void recording_add(struct recording *recording, double time, uint32_t client, struct recorded entry) {
    size_t index = recording->count++;
    recording->entries = memory_extend(recording->entries, index, sizeof *recording->entries);
    recording->times = memory_extend(recording->times, index, sizeof *recording->times);
    /* The server's wall clock may step back. */
    recording->times[index] = fmax(time, index ? recording->times[index - 1] : 0);
    entry.next = client; /* until all are in */
    recording->entries[index] = entry;
    if (client == recording->captured_clients) recording->captured_clients++;
}

static void link_entries(struct recording *recording) {
    size_t clients = recording->captured_clients, seen = 0, freed = 0, reused = 0;
    struct {
        uint32_t last_entry, connection;
    } *of_client = memory_new(clients, sizeof *of_client);
    uint32_t *idle = memory_new(clients, sizeof *idle), *lasts = memory_new(clients, sizeof *lasts);
    struct recorded *entries = recording->entries;
    recording->firsts = memory_new(clients, sizeof *recording->firsts);
    for (uint32_t i = 0; i < recording->count; i++) of_client[entries[i].next].last_entry = i;
    for (uint32_t i = 0; i < recording->count; i++) {
        uint32_t client = entries[i].next, *connection = &of_client[client].connection;
        if (client == seen) {
            seen++;
            if (recording->connections >= CONNECTIONS_BEFORE_REUSE && reused < freed) {
                *connection = idle[reused++];
            } else {
                *connection = (uint32_t)recording->connections++;
                recording->firsts[*connection] = lasts[*connection] = i;
            }
        }
        entries[lasts[*connection]].next = i;
        entries[i].next = recording->firsts[*connection];
        lasts[*connection] = i;
        if (of_client[client].last_entry == i) idle[freed++] = *connection;
    }
    free(of_client);
    free(idle);
    free(lasts);
}

void recording_finish(struct recording *recording, uint64_t spread) {
    double count = (double)recording->count, span = recording->times[recording->count - 1];
    recording->period = fmax(count > 1 ? span * count / (count - 1) : 1, 1e-6);
    link_entries(recording);
    recording->spread = spread;
}

void recording_free(struct recording *recording) {
    buffer_free(&recording->words);
    free(recording->entries);
    free(recording->times);
    free(recording->firsts);
    numbering_free(&recording->queues);
}

/* The last number below `spread` that is a word by itself. One in a {hash tag} comes first, so that keys which share a
 * slot still do. */
static struct span find_number(struct span key, uint64_t spread, uint64_t *number) {
    struct span found = {0};
    const char *tag = NULL;
    for (const char *at = key.bytes, *end = at + key.length; at < end; at++) {
        const char *start = at;
        while (at < end && isalnum((unsigned char)*at)) at++;
        struct span word = {start, (size_t)(at - start)};
        uint64_t value;
        if (word.length && word.length <= DIGITS && parse_digits(word, &value) && value < spread) {
            found = word;
            *number = value;
        }
        if (at == end || (*at == '}' && tag && found.length && found.bytes > tag)) break;
        if (*at == '{' && !tag) tag = at;
    }
    return found;
}

bool recording_can_move(struct span key, uint64_t spread) { return find_number(key, spread, &(uint64_t){0}).length; }

static struct span decimal(char digits[DIGITS], uint64_t number, size_t width) {
    char *at = digits + DIGITS;
    do *--at = (char)('0' + number % 10);
    while ((number /= 10) || (size_t)(digits + DIGITS - at) < width);
    return (struct span){at, (size_t)(digits + DIGITS - at)};
}

static void write_length(struct buffer *out, char kind, size_t length) {
    char digits[DIGITS], *at = buffer_reserve(out, FRAMING);
    struct span number = decimal(digits, length, 0);
    *at++ = kind;
    at = mempcpy(at, number.bytes, number.length);
    *at++ = '\r';
    *at++ = '\n';
    out->length = (size_t)(at - out->bytes);
}

/* Returns the key as it was written, without its framing. */
static struct span write_key(const struct playback *playback, struct span key, bool framed, struct buffer *out) {
    const struct recording *recording = playback->recording;
    struct span head = key, middle = {key.bytes, 0}, tail = middle, old = {0};
    uint64_t number = 0;
    char digits[DIGITS];
    if (recording->spread && playback->variant && !numbering_has(&recording->queues, hash_span(0, key)))
        old = find_number(key, recording->spread, &number);
    if (old.length) {
        number = (number + hash_number(0, playback->variant) % recording->spread) % recording->spread;
        head.length = (size_t)(old.bytes - key.bytes);
        middle = decimal(digits, number, old.bytes[0] == '0' ? old.length : 0);
        tail = (struct span){old.bytes + old.length, key.length - head.length - old.length};
    }
    size_t length = head.length + middle.length + tail.length;
    if (framed) write_length(out, '$', length);
    buffer_append(out, head.bytes, head.length);
    if (old.length) buffer_append(out, middle.bytes, middle.length);
    if (tail.length) buffer_append(out, tail.bytes, tail.length);
    return (struct span){out->bytes + out->length - length, length};
}

static size_t count_sent_words(struct playback playback, size_t count) {
    struct span word;
    size_t sent = 0;
    while (count-- > 0) sent += take_word(&playback, &word) != WORD_BLOCK_OPTION;
    return sent;
}

void playback_write(struct playback *playback, struct buffer *out, struct cardinality *touched, uint64_t database) {
    size_t count = take_number(playback);
    write_length(out, '*', playback->hurried ? count_sent_words(*playback, count) : count);
    for (struct span word; count > 0; count--) {
        enum word_kind kind = take_word(playback, &word);
        if (playback->hurried && kind == WORD_BLOCK_OPTION) continue;
        /* Some servers round a millisecond down to 0, which is for ever. */
        if (playback->hurried && kind == WORD_TIMEOUT) word = span_of("0.002");
        if (kind == WORD_KEY) {
            word = write_key(playback, word, true, out);
            cardinality_add(touched, hash_span(database, word));
        } else {
            write_length(out, '$', word.length);
            buffer_append(out, word.bytes, word.length);
        }
        buffer_append(out, "\r\n", 2);
    }
}

bool playback_first_key(struct playback playback, size_t commands, struct buffer *out) {
    for (struct span word; commands > 0; commands--)
        for (size_t count = take_number(&playback); count > 0; count--) {
            if (take_word(&playback, &word) != WORD_KEY) continue;
            write_key(&playback, word, false, out);
            return true;
        }
    return false;
}
