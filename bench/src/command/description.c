#include "command/description.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "command/commands.h"

size_t description_replayed_words(size_t first_key, size_t count) {
    return first_key ? first_key : count < 2 ? count : 2;
}

static int compare_texts(const void *a, const void *b) { return strcmp(a, b); }

void description_add_command(struct description *description, const struct span *texts, size_t count, bool cut) {
    size_t shown = command_public_words(texts, count);
    struct buffer array = {0};
    json_open(&array, NULL, '[');
    for (size_t i = 0; i < shown; i++) json_text(&array, NULL, texts[i].bytes);
    if (cut || shown < count) json_text(&array, NULL, "<...>");
    json_close(&array, ']');
    char **kept = (char **)tsearch(array.bytes, &description->seen, compare_texts);
    if (!kept) memory_exhausted();
    if (*kept != array.bytes) buffer_free(&array);
    else buffer_printf(&description->commands, "%s%s", description->commands.length ? "," : "", array.bytes);
}

static struct key_template *template_for(struct description *description, const struct word *word) {
    for (size_t i = 0; i < description->key_count; i++)
        if (strcmp(description->keys[i].text.bytes, word->text.bytes) == 0) return &description->keys[i];
    description->keys = memory_extend(description->keys, description->key_count, sizeof *description->keys);
    struct key_template *key = &description->keys[description->key_count++];
    buffer_append(&key->source, word->source.bytes, word->source.length);
    buffer_append(&key->text, word->text.bytes, word->text.length);
    key->count = word->forms;
    return key;
}

static void add_keys(struct description *description, const struct word *words, const struct span *texts,
                     size_t count) {
    struct span name = texts[0];
    size_t stride = command_key_stride(name);
    for (size_t i = command_first_key(texts, count); i && i < count; i = stride ? i + stride : 0) {
        struct key_template *key = template_for(description, &words[i]);
        bool looks_up = command_lookup(name) != LOOKUP_NONE;
        key->any_tag |= words[i].any_tag;
        key->looked_up |= looks_up;
        key->read |= looks_up || command_reads_only(name);
        key->written |= !command_reads_only(name);
        key->read_as_string |= command_reads_string(name);
        key->set_as_string |= command_sets_string(name);
        size_t value = i + 1 + (span_is(name, "setex") || span_is(name, "psetex"));
        if (command_sets_string(name) && value < count && words[value].has_content && !key->value.length)
            buffer_append(&key->value, words[value].source.bytes, words[value].source.length);
    }
}

void description_add(struct description *description, const struct word *words, size_t count, bool replayed, bool cut) {
    struct span *texts = memory_new(count, sizeof *texts);
    for (size_t i = 0; i < count; i++) texts[i] = span_of_buffer(&words[i].text);
    description_add_command(description, texts, count, cut);
    if (!replayed && command_public_words(texts, count) == count) add_keys(description, words, texts, count);
    description->selects |= span_is(texts[0], "select");
    free(texts);
}

static void write_keys(const struct description *description, bool reads, struct buffer *out) {
    json_open(out, reads ? "reads" : "writes", '[');
    for (size_t i = 0; i < description->key_count; i++) {
        const struct key_template *key = &description->keys[i];
        if (reads ? !key->read : !key->written) continue;
        json_open(out, NULL, '{');
        json_text(out, "template", key->text.bytes);
        json_real(out, "keys", key->count);
        json_bool(out, "string", reads ? key->read_as_string : key->set_as_string);
        if (reads) json_bool(out, "lookup", key->looked_up);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void description_write(const struct description *description, struct buffer *out) {
    json_open(out, "sends", '[');
    buffer_append(out, description->commands.bytes, description->commands.length);
    json_close(out, ']');
    write_keys(description, true, out);
    write_keys(description, false, out);
}

void description_free(struct description *description) {
    for (size_t i = 0; i < description->key_count; i++) {
        buffer_free(&description->keys[i].source);
        buffer_free(&description->keys[i].text);
        buffer_free(&description->keys[i].value);
    }
    free(description->keys);
    tdestroy(description->seen, free);
    buffer_free(&description->commands);
}
