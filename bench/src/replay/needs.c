#include "replay/needs.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"

enum { MOST_LISTED = 100, MOST_NAMED = 3, SHA_DIGITS = SHA_SIZE - 1 };
/* Seeds that keep the kinds in `provided` apart. Those of keys are their databases. */
enum { SCRIPT = -1, SCRIPT_TEXT = -2, NEW_IDS = -3 };

static uint64_t hash_of(int64_t kind, struct span name) { return hash_span((uint64_t)kind, name); }

static void use(struct need_list *list, uint64_t hash, int64_t database, struct span name, struct span key) {
    size_t known = list->numbers.count;
    uint32_t number = numbering_add(&list->numbers, hash);
    if (number == known) {
        list->items = memory_extend(list->items, known, sizeof *list->items);
        list->items[number] = (struct need){.hash = hash, .database = database};
        buffer_append(&list->items[number].name, name.bytes, name.length);
        buffer_append(&list->items[number].key, key.bytes, key.length);
    }
    list->items[number].uses++;
}

struct need_traits needs_traits(struct span name) {
    bool looks_up = command_lookup(name) != LOOKUP_NONE;
    bool needs_old =
        span_is(name, "del") || span_is(name, "unlink") || span_is(name, "expire") || span_is(name, "pexpire");
    return (struct need_traits){
        .looks_up = looks_up,
        .creates = !command_reads_only(name) && !needs_old && (!looks_up || span_is(name, "getset")),
        .is_special = command_key_layout(name) == LAYOUT_COUNTED_SECOND || span_is(name, "script") ||
                      span_is(name, "function") || (name.length && (name.bytes[0] | ' ') == 'x'),
    };
}

void needs_provide_script(struct needs *needs, struct span text) {
    if (!numbering_add_new(&needs->provided, hash_of(SCRIPT_TEXT, text))) return;
    char sha[SHA_SIZE];
    command_script_sha(text, sha);
    numbering_add(&needs->provided, hash_of(SCRIPT, span_of(sha)));
}

static void note_script(struct needs *needs, const struct span *words, size_t count) {
    struct span name = words[0];
    if (span_is(name, "evalsha") || span_is(name, "evalsha_ro")) {
        char digits[SHA_DIGITS];
        struct span sha = {digits, 0};
        for (; sha.length < SHA_DIGITS && sha.length < words[1].length; sha.length++)
            digits[sha.length] = (char)tolower((unsigned char)words[1].bytes[sha.length]);
        use(&needs->scripts, hash_of(SCRIPT, sha), 0, sha, (struct span){0});
    } else if (span_is(name, "fcall") || span_is(name, "fcall_ro")) {
        if (!needs->loads_functions) use(&needs->functions, hash_of(0, words[1]), 0, words[1], (struct span){0});
    } else if (span_is(name, "eval") || span_is(name, "eval_ro")) {
        needs_provide_script(needs, words[1]);
    } else if (span_is(words[1], "load")) {
        if (span_is(name, "script")) needs_provide_script(needs, words[count - 1]);
        needs->loads_functions |= span_is(name, "function");
    }
}

static void use_group(struct needs *needs, int64_t database, struct span stream, struct span group) {
    uint64_t hash = hash_span(hash_of(database, stream), group);
    if (!numbering_has(&needs->provided, hash)) use(&needs->groups, hash, database, group, stream);
}

/* The ID comes after a few options. */
static bool asks_for_new_id(const struct span *words, size_t count) {
    for (size_t i = 2; i + 2 < count && i < 10; i++)
        if (span_is(words[i], "*")) return true;
    return false;
}

static void note_stream(struct needs *needs, const struct monitor_line *line, struct key_range keys) {
    const struct span *words = line->words, name = words[0], stream = words[keys.first], last = words[line->count - 1];
    bool claims = span_is(name, "xclaim");
    if (span_is(name, "xadd")) {
        if (asks_for_new_id(words, line->count)) numbering_add(&needs->provided, hash_of(NEW_IDS, stream));
        else needs->unrepeatable++;
    } else if (span_is(name, "xgroup") && span_is(words[1], "create") && line->count > 3) {
        numbering_add(&needs->provided, hash_span(hash_of(line->database, stream), words[3]));
        needs->unrepeatable++;
    } else if (span_is(name, "xreadgroup") && span_is(words[1], "group")) {
        for (size_t i = keys.first; i < keys.end; i++) use_group(needs, line->database, words[i], words[2]);
    } else if (claims || span_is(name, "xautoclaim") || span_is(name, "xpending")) {
        use_group(needs, line->database, stream, words[2]);
    }
    bool reads_on = span_is(name, "xread") && last.length > 3; /* not $, 0 or 0-0 */
    if (claims || reads_on || span_is(name, "xack") || span_is(name, "xdel") || span_is(name, "xackdel"))
        use(&needs->named_ids, hash_of(NEW_IDS, stream), line->database, stream, (struct span){0});
}

/* Reservoir sampling, of the keys that JSON can carry as they are. */
static void sample_key(struct needs *needs, int64_t database, struct span key) {
    for (size_t i = 0; i < key.length; i++)
        if (!isprint((unsigned char)key.bytes[i])) return;
    uint64_t place = needs->sampled++;
    if (place >= SAMPLED_KEYS) place = hash_number(0, place) % needs->sampled;
    if (place >= SAMPLED_KEYS) return;
    needs->sample[place].database = database;
    needs->sample[place].name.length = 0;
    buffer_append(&needs->sample[place].name, key.bytes, key.length);
}

void needs_note(struct needs *needs, const struct monitor_line *line, struct need_traits traits,
                struct key_range keys) {
    for (size_t i = keys.first; i < keys.end; i += keys.stride) {
        uint64_t hash = hash_of(line->database, line->words[i]);
        needs->lookups += traits.looks_up;
        if (traits.looks_up && !numbering_has(&needs->provided, hash)) {
            needs->old_lookups++;
            sample_key(needs, line->database, line->words[i]);
        }
        if (traits.creates) numbering_add(&needs->provided, hash);
    }
    if (!traits.is_special || line->count < 3) return;
    if ((line->words[0].bytes[0] | ' ') != 'x') note_script(needs, line->words, line->count);
    else if (keys.first) note_stream(needs, line, keys);
}

/* Those of a list that are lacking. */
struct lack {
    uint64_t count, uses;
    struct buffer names;
};

static void add_to_lack(struct lack *lack, const struct need *need) {
    lack->uses += need->uses;
    if (++lack->count == MOST_NAMED + 1) buffer_printf(&lack->names, " and more");
    if (lack->count > MOST_NAMED) return;
    buffer_printf(&lack->names, "%s%.60s%s%.60s", lack->count > 1 ? ", " : "", need->name.bytes,
                  need->key.length ? " of " : "", need->key.bytes);
}

static void write_need(const struct need *need, struct buffer *out) {
    json_open(out, NULL, '{');
    json_text(out, "name", need->name.bytes);
    json_count(out, "database", (uint64_t)need->database);
    if (need->key.length) json_text(out, "stream", need->key.bytes);
    json_close(out, '}');
}

static struct lack write_list(const struct need_list *list, const struct numbering *provided, const char *key,
                              struct buffer *out) {
    struct lack lack = {0};
    json_open(out, key, '[');
    for (size_t i = 0; i < list->numbers.count; i++) {
        if (provided && numbering_has(provided, list->items[i].hash)) continue;
        if (lack.count < MOST_LISTED) write_need(&list->items[i], out);
        add_to_lack(&lack, &list->items[i]);
    }
    json_close(out, ']');
    return lack;
}

struct outputs {
    struct buffer *json;
    FILE *text;
};

static void warn(struct outputs outputs, const char *name, const struct failure *message, const char *remedy) {
    json_open(outputs.json, NULL, '{');
    json_text(outputs.json, "name", name);
    json_text(outputs.json, "message", message->text);
    json_text(outputs.json, "remedy", remedy);
    json_close(outputs.json, '}');
    fprintf(outputs.text, "warning: REPLAY: %s\n  %s\n", message->text, remedy);
}

/* Frees `lack`. */
static void warn_of_lack(struct outputs outputs, const char *name, struct lack lack, const char *what,
                         const char *outcome, const char *remedy) {
    struct failure message;
    if (!lack.count) return;
    failure_set(&message, "%" PRIu64 " command%s %s: %s. %s", lack.uses, lack.uses == 1 ? " uses" : "s use", what,
                lack.names.bytes, outcome);
    warn(outputs, name, &message, remedy);
    buffer_free(&lack.names);
}

void needs_write(const struct needs *needs, bool repeats, struct buffer *out, FILE *warnings) {
    json_open(out, "needs", '{');
    struct lack scripts = write_list(&needs->scripts, &needs->provided, "scripts", out), stale = {0};
    struct lack functions = write_list(&needs->functions, NULL, "functions", out);
    struct lack groups = write_list(&needs->groups, NULL, "groups", out);
    bool needs_data = needs->old_lookups > needs->lookups / 10;
    json_open(out, "keys", '[');
    for (size_t i = 0; needs_data && i < needs->sampled && i < SAMPLED_KEYS; i++) write_need(&needs->sample[i], out);
    json_close(out, ']');
    json_close(out, '}');
    for (size_t i = 0; i < needs->named_ids.numbers.count; i++)
        if (numbering_has(&needs->provided, needs->named_ids.items[i].hash))
            add_to_lack(&stale, &needs->named_ids.items[i]);

    struct outputs outputs = {out, warnings};
    struct failure message;
    json_open(out, "warnings", '[');
    warn_of_lack(outputs, "replay_scripts", scripts, "scripts that the capture does not load",
                 "A server without them answers NOSCRIPT.",
                 "Give each script's file with --script, byte for byte as the application sends it.");
    warn_of_lack(outputs, "replay_functions", functions, "functions that the capture does not load",
                 "A server without them answers with errors.",
                 "Start from a snapshot that has them, or send FUNCTION LOAD first.");
    warn_of_lack(outputs, "replay_groups", groups, "consumer groups that the capture does not create",
                 "A server without them answers NOGROUP.",
                 "Start from a snapshot that has them, or send XGROUP CREATE first.");
    warn_of_lack(outputs, "replay_stale_ids", stale,
                 "IDs that will be stale, since XADD * makes new ones, in these streams",
                 "XACK, XCLAIM and XDEL will find nothing, and XREAD will read old entries again.",
                 "Expect pending entries to pile up, and do not go by the cost of those commands.");
    failure_set(
        &message,
        "%" PRIu64
        " commands create a group or add a stream entry under a fixed ID. After the first pass or copy they fail.",
        needs->unrepeatable);
    if (repeats && needs->unrepeatable)
        warn(outputs, "replay_unrepeatable", &message,
             "Replay the capture once, remove those lines, or add --allow-errors.");
    if (needs_data) {
        double share = 100 * (double)needs->old_lookups / (double)needs->lookups;
        failure_set(&message,
                    "%.0f%% of the lookups are of keys that the capture has not written. Where that data is absent, "
                    "the hit ratio of a pass is at most %.0f%%.",
                    share, 100 - share);
        warn(outputs, "replay_data", &message,
             "Start from a snapshot of the captured server, as with respmeter run --rdb.");
    }
    json_close(out, ']');
}

static void free_list(struct need_list *list) {
    for (size_t i = 0; i < list->numbers.count; i++) {
        buffer_free(&list->items[i].name);
        buffer_free(&list->items[i].key);
    }
    free(list->items);
    numbering_free(&list->numbers);
}

void needs_free(struct needs *needs) {
    struct need_list *lists[] = {&needs->scripts, &needs->functions, &needs->groups, &needs->named_ids};
    for (size_t i = 0; i < COUNT_OF(lists); i++) free_list(lists[i]);
    for (size_t i = 0; i < SAMPLED_KEYS; i++) buffer_free(&needs->sample[i].name);
    numbering_free(&needs->provided);
}
