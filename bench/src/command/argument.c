#include "command/argument.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "command/content.h"
#include "command/placeholder.h"

/* An argument after its placeholders are resolved: each part is text, or a hole. */
struct part {
    struct span text;
    enum hole hole;
    uint32_t variable;
    const struct column *column; /* of a field */
    struct span name;            /* of that */
    size_t room;                 /* of a field, a float or a vector */
};

struct parts {
    struct part *items;
    size_t count;
};

static void add_part(struct parts *parts, struct part part) {
    parts->items = memory_extend(parts->items, parts->count, sizeof *parts->items);
    parts->items[parts->count++] = part;
}

static void add_text(struct parts *parts, struct span text) { add_part(parts, (struct part){.text = text}); }

static void add_hole(struct parts *parts, enum hole hole, uint32_t variable) {
    add_part(parts, (struct part){.hole = hole, .variable = variable});
}

static uint32_t variable_for(struct builder *builder, enum variable_kind kind, uint32_t ordinal) {
    struct job *job = builder->job;
    if (kind == VARIABLE_NAMED_KEY || ordinal < builder->made[kind])
        for (uint32_t i = 0; i < job->variable_count; i++)
            if (job->variables[i].kind == kind && job->variables[i].ordinal == ordinal) return i;
    job->variables = memory_extend(job->variables, job->variable_count, sizeof *job->variables);
    job->variables[job->variable_count] = (struct variable){.kind = kind, .ordinal = ordinal};
    builder->made[kind]++;
    job->key_count = builder->made[VARIABLE_KEY];
    if (kind <= VARIABLE_NAMED_KEY && job->first_key == NO_VARIABLE) job->first_key = job->variable_count;
    return job->variable_count++;
}

static uint32_t next_variable(struct builder *builder, enum variable_kind kind) {
    if (kind == VARIABLE_KEY && builder->context->shares_key) return variable_for(builder, kind, 0);
    return variable_for(builder, kind, builder->next_ordinal[kind]++);
}

static void add_range(struct builder *builder, struct parts *parts, struct range range) {
    uint32_t variable = next_variable(builder, VARIABLE_RANGE);
    builder->job->variables[variable].range = range;
    add_hole(parts, HOLE_DECIMAL, variable);
}

static void add_data(struct builder *builder, struct parts *parts) {
    const struct values *values = builder->context->values;
    size_t stamp = builder->context->stamps ? STAMP_SIZE : 0;
    if (values->smallest == values->largest && !values->options->random) {
        add_text(parts, (struct span){values->pool, values->largest > stamp ? values->largest - stamp : 0});
    } else {
        add_hole(parts, HOLE_DATA, next_variable(builder, VARIABLE_SIZE));
        if (values->options->random) next_variable(builder, VARIABLE_NOISE);
    }
    if (!stamp) return;
    add_hole(parts, HOLE_STAMP, builder->job->stamp = next_variable(builder, VARIABLE_STAMP));
    next_variable(builder, VARIABLE_STAMP);
}

static bool add_padded_key(struct builder *builder, struct parts *parts, const struct placeholder *found,
                           struct failure *failure) {
    const struct keys *keys = builder->context->keys;
    if (!keys->given) {
        add_text(parts, found->text);
    } else if (keys->min + keys->count > LIMIT_KEYS) {
        return FAIL(failure, "__rand_int__ has 12 digits; lower the range, or use __key__");
    } else if (found->kind == PLACEHOLDER_RAND_INT) {
        add_hole(parts, HOLE_PADDED, next_variable(builder, VARIABLE_KEY));
    } else {
        add_hole(parts, HOLE_PADDED, variable_for(builder, VARIABLE_NAMED_KEY, found->index));
    }
    return true;
}

static void add_numbered_key(struct builder *builder, struct parts *parts) {
    builder->job->numbers_writes = true;
    add_text(parts, span_of(builder->context->options->keys.prefix));
    add_text(parts, span_of("durability:"));
    add_hole(parts, HOLE_DECIMAL, variable_for(builder, VARIABLE_WRITER, 0));
    add_text(parts, span_of(":"));
    add_hole(parts, HOLE_DECIMAL, variable_for(builder, VARIABLE_SERIAL, 0));
}

static uint32_t row_variable(struct builder *builder) {
    struct job *job = builder->job;
    job->has_rows = true;
    job->row_follows_key = builder->context->rows_by_key;
    if (job->row_follows_key && job->first_key == NO_VARIABLE) variable_for(builder, VARIABLE_KEY, 0);
    uint32_t variable = variable_for(builder, VARIABLE_ROW, 0);
    job->variables[variable].range = (struct range){0, builder->context->dataset->rows - 1};
    return variable;
}

static void add_column(struct builder *builder, struct parts *parts, const struct column *column, struct span name) {
    add_part(parts, (struct part){.hole = HOLE_FIELD,
                                  .variable = row_variable(builder),
                                  .column = column,
                                  .name = name,
                                  .room = column->longest});
}

static void note_payload(struct builder *builder, struct range bytes) {
    if (builder->in_value && bytes.high > builder->job->payload.high) builder->job->payload = bytes;
}

static bool add_content(struct builder *builder, struct parts *parts, const struct placeholder *found,
                        struct failure *failure) {
    struct range bytes = {0};
    if (found->kind == PLACEHOLDER_FLOAT) {
        add_range(builder, parts, found->range);
        parts->items[parts->count - 1].hole = HOLE_FLOAT;
        parts->items[parts->count - 1].room = FLOAT_ROOM;
    } else if (found->kind == PLACEHOLDER_VECTOR) {
        add_hole(parts, HOLE_VECTOR, next_variable(builder, VARIABLE_VECTOR));
        bytes.low = bytes.high = parts->items[parts->count - 1].room = found->range.low * sizeof(float);
    } else {
        const struct column *column = dataset_field(builder->context->dataset, found->name, failure);
        if (!column) return FAIL_IN(failure, "%.*s", (int)found->text.length, found->text.bytes);
        add_column(builder, parts, column, found->name);
        bytes = (struct range){column->shortest, column->longest};
    }
    note_payload(builder, bytes);
    return true;
}

static bool resolve(struct builder *builder, struct parts *parts, const struct placeholder *found,
                    struct failure *failure) {
    const struct template_context *context = builder->context;
    const struct options *options = context->options;
    struct job *job = builder->job;
    switch (found->kind) {
    case PLACEHOLDER_RAND_INT:
    case PLACEHOLDER_RAND_NTH:
        job->names_one_key = !context->keys->given;
        return add_padded_key(builder, parts, found, failure);
    case PLACEHOLDER_KEY:
        if (context->numbers_writes) {
            add_numbered_key(builder, parts);
            break;
        }
        job->names_one_key = !context->keys->given;
        add_text(parts, span_of(options->keys.prefix));
        add_hole(parts, HOLE_DECIMAL, next_variable(builder, VARIABLE_KEY));
        break;
    case PLACEHOLDER_PREFIX: add_text(parts, span_of(options->keys.prefix)); break;
    case PLACEHOLDER_DATA:
        add_data(builder, parts);
        note_payload(builder, (struct range){context->values->smallest, context->values->largest});
        break;
    case PLACEHOLDER_INT: add_range(builder, parts, found->range); break;
    case PLACEHOLDER_FLOAT:
    case PLACEHOLDER_VECTOR:
    case PLACEHOLDER_FIELD: return add_content(builder, parts, found, failure);
    case PLACEHOLDER_EXPIRY: return FAIL(failure, "__expiry:NAME__ must be the whole last argument of its command");
    case PLACEHOLDER_TTL:
        if (!options->values.ttl.high) return FAIL(failure, "__ttl__ needs --ttl");
        add_range(builder, parts, options->values.ttl);
        break;
    case PLACEHOLDER_SHA:
        if (found->index >= options->script_count)
            return FAIL(failure, "%.*s has no script: add --script FILE", (int)found->text.length, found->text.bytes);
        add_text(parts, span_of(context->shas[found->index]));
        break;
    case PLACEHOLDER_CURSOR:
        if (options->pipeline > 1) return FAIL(failure, "__cursor__ comes from the reply before it, so it needs -P 1");
        builder->saw_cursor = job->uses_cursor = true;
        add_hole(parts, HOLE_DECIMAL, variable_for(builder, VARIABLE_CURSOR, 0));
        break;
    case PLACEHOLDER_TAG:
        if (!options->cluster) {
            add_text(parts, found->text);
            break;
        }
        job->tag = variable_for(builder, VARIABLE_TAG, 0);
        add_text(parts, span_of("{"));
        add_hole(parts, HOLE_TAG, job->tag);
        add_text(parts, span_of("}"));
        break;
    case PLACEHOLDER_TEXT: add_text(parts, found->text); break;
    case PLACEHOLDER_EMPTY: break;
    }
    return true;
}

static size_t hole_room(const struct part *part, const struct values *values) {
    switch (part->hole) {
    case HOLE_NONE: return 0;
    case HOLE_PADDED: return PADDED_DIGITS;
    case HOLE_TAG: return TAG_LETTERS;
    case HOLE_STAMP: return STAMP_SIZE;
    case HOLE_DATA: return values->largest;
    case HOLE_DECIMAL: return DECIMAL_DIGITS;
    default: return part->room;
    }
}

static bool hole_varies(enum hole hole) { return hole == HOLE_DECIMAL || hole >= HOLE_DATA; }

static void add_piece(struct pattern *pattern, struct piece piece, size_t room) {
    piece.text_length = (uint32_t)(pattern->text.length - pattern->text_in_pieces);
    pattern->text_in_pieces = pattern->text.length;
    pattern->pieces = memory_extend(pattern->pieces, pattern->piece_count, sizeof piece);
    pattern->pieces[pattern->piece_count++] = piece;
    pattern->max_size += piece.text_length + room;
    pattern->varies |= hole_varies(piece.hole);
}

void pattern_finish(struct pattern *pattern) {
    buffer_append(&pattern->text, "", 0);
    add_piece(pattern, (struct piece){.hole = HOLE_NONE}, 0);
}

static void append_parts(struct pattern *pattern, const struct parts *parts, const struct values *values) {
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = &parts->items[i];
        struct piece piece = {.hole = part->hole, .variable = part->variable, .constant = part->room};
        if (part->column) piece.cells = part->column->cells;
        if (part->hole == HOLE_NONE) buffer_append(&pattern->text, part->text.bytes, part->text.length);
        else add_piece(pattern, piece, hole_room(part, values));
    }
}

static bool append_length(struct builder *builder, struct pattern *request, const struct parts *parts,
                          struct failure *failure) {
    struct piece length = {.hole = HOLE_LENGTH};
    bool varies = false;
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = &parts->items[i];
        size_t room = part->text.length + hole_room(part, builder->context->values);
        builder->job_size += room;
        length.parts += part->hole != HOLE_NONE;
        if (part->hole > HOLE_LENGTH) length.hole = HOLE_CONTENT_LENGTH;
        if (hole_varies(part->hole)) varies = true;
        else length.constant += room;
    }
    builder->job_size += DECIMAL_DIGITS;
    if (builder->job_size > LIMIT_JOB_BYTES) return FAIL(failure, "the command can exceed 2 GiB; lower -d");
    if (builder->context->bare) return true;
    buffer_printf(&request->text, "$");
    if (varies) add_piece(request, length, DECIMAL_DIGITS);
    else buffer_printf(&request->text, "%" PRIu64, length.constant);
    buffer_printf(&request->text, "\r\n");
    return true;
}

static void note_text(struct buffer *out, struct span text) {
    for (size_t i = 0; i < text.length; i++) {
        const char *at = &text.bytes[i];
        if (*at >= ' ' && *at <= '~' && *at != '<' && *at != '\\') buffer_append(out, at, 1);
        else buffer_printf(out, "\\x%02x", (unsigned char)*at);
    }
}

/* Returns how many forms the hole has. */
static double note_hole(struct buffer *out, const struct part *part, const struct builder *builder) {
    const struct variable *variable = &builder->job->variables[part->variable];
    const struct keys *keys = builder->context->keys;
    if (variable->kind == VARIABLE_WRITER || variable->kind == VARIABLE_SERIAL) {
        buffer_printf(out, "<%s>", variable->kind == VARIABLE_WRITER ? "writer" : "serial");
        return (double)INFINITY;
    }
    if (part->hole == HOLE_FIELD) {
        buffer_printf(out, "<field ");
        note_text(out, part->name);
        buffer_printf(out, ">");
        return (double)builder->context->dataset->rows;
    }
    if (part->hole > HOLE_FIELD) {
        buffer_printf(out, "<%s>", part->hole == HOLE_FLOAT ? "float" : "vector");
        return (double)INFINITY;
    }
    if (variable->kind > VARIABLE_RANGE) {
        bool is_tag = part->hole == HOLE_TAG;
        buffer_printf(out, "<%s>", is_tag ? "tag" : part->hole == HOLE_DATA ? "data" : "cursor");
        return is_tag ? 1 : (double)INFINITY;
    }
    struct range range =
        variable->kind == VARIABLE_RANGE ? variable->range : (struct range){keys->min, keys->min + keys->count - 1};
    int digits = part->hole == HOLE_PADDED ? PADDED_DIGITS : 1;
    buffer_printf(out, "<%0*" PRIu64 "-%" PRIu64, digits, range.low, range.high);
    if (variable->kind == VARIABLE_NAMED_KEY) buffer_printf(out, " #%" PRIu32, variable->ordinal + 1);
    buffer_printf(out, ">");
    return (double)(range.high - range.low + 1);
}

static bool repeats_variable(const struct parts *parts, const struct part *part) {
    for (const struct part *earlier = parts->items; earlier < part; earlier++)
        if (earlier->hole != HOLE_NONE && earlier->variable == part->variable) return true;
    return false;
}

static void note_word(struct word *word, const struct parts *parts, const struct builder *builder) {
    const struct job *job = builder->job;
    bool has_tag = false, leads_tag = false, has_key = false;
    word->forms = 1;
    buffer_append(&word->text, "", 0);
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = &parts->items[i];
        if (part->hole == HOLE_NONE) {
            if (part->text.bytes == builder->context->values->pool) buffer_printf(&word->text, "<data>");
            else note_text(&word->text, part->text);
            continue;
        }
        if (part->hole == HOLE_STAMP) continue; /* part of the data before it */
        double forms = note_hole(&word->text, part, builder);
        if (!repeats_variable(parts, part)) word->forms *= forms;
        word->has_content |= part->hole >= HOLE_FIELD;
        has_tag |= part->hole == HOLE_TAG;
        leads_tag |= !has_key && part->variable == job->first_key;
        has_key |= job->variables[part->variable].kind <= VARIABLE_NAMED_KEY;
    }
    word->any_tag = has_tag && !leads_tag;
}

bool argument_compile(struct builder *builder, struct span word, struct pattern *request, struct pattern *key,
                      struct word *noted, struct failure *failure) {
    const struct template_context *context = builder->context;
    struct parts parts = {0};
    bool fine = true;
    if (context->literal) add_text(&parts, word);
    for (struct span rest = word; fine && rest.length && !context->literal;) {
        struct placeholder found;
        fine = placeholder_take(&rest, &found, failure) && resolve(builder, &parts, &found, failure);
    }
    fine = fine && append_length(builder, request, &parts, failure);
    if (fine) {
        append_parts(request, &parts, context->values);
        buffer_printf(&request->text, "\r\n");
    }
    if (fine && key) {
        append_parts(key, &parts, context->values);
        pattern_finish(key);
    }
    if (fine && noted) {
        noted->source = word;
        note_word(noted, &parts, builder);
    }
    free(parts.items);
    return fine;
}

void argument_append_column(struct builder *builder, struct pattern *request, const struct column *column) {
    struct parts parts = {0};
    add_column(builder, &parts, column, column->name);
    append_parts(request, &parts, builder->context->values);
    free(parts.items);
}
