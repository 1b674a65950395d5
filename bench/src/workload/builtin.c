#include "workload/builtin.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

/* In these texts, marks stand for what depends on the flags:
 *   #  a key's prefix
 *   ^  in a cluster, a tag that spreads the test over the nodes
 *   ~  the same, unless a range of keys spreads it already
 *   $  a score
 *   &  the WAIT of --wait-replicas
 *   @  a library of functions
 *   +  the number of FCALL's keys, and those
 *   %  an expiry */
#define TEN(text) text text text text text text text text text text

const struct builtin builtins[] = {
    {"PING_INLINE", "ping_inline|ping", "PING", .bare = true},
    {"PING_MBULK", "ping_mbulk|ping", .text = "PING"},
    {"SET", "set", .text = "SET #~__rand_int__ __data__%"},
    {"GET", "get", .text = "GET #~__rand_int__"},
    {"INCR", "incr", .text = "INCR counter:~__rand_int__"},
    {"LPUSH", "lpush", .text = "LPUSH ^mylist __data__"},
    {"RPUSH", "rpush", .text = "RPUSH ^mylist __data__"},
    {"LPOP", "lpop", .text = "LPOP ^mylist"},
    {"RPOP", "rpop", .text = "RPOP ^mylist"},
    {"SADD", "sadd", .text = "SADD ^myset element:__rand_int__"},
    {"HSET", "hset", .text = "HSET ^myhash element:__rand_int__ __data__"},
    {"SPOP", "spop", .text = "SPOP ^myset"},
    {"ZADD", "zadd", .text = "ZADD ^myzset $ element:__rand_1st__"},
    {"ZPOPMIN", "zpopmin", .text = "ZPOPMIN ^myzset"},
    {"LPUSH (needed to benchmark LRANGE)", "lrange|lrange_100|lrange_300|lrange_500|lrange_600",
     .text = "LPUSH ^mylist __data__"},
    {"LRANGE_100 (first 100 elements)", "lrange_100|lrange", .text = "LRANGE ^mylist 0 99"},
    {"LRANGE_300 (first 300 elements)", "lrange_300|lrange", .text = "LRANGE ^mylist 0 299"},
    {"LRANGE_500 (first 500 elements)", "lrange_500|lrange", .text = "LRANGE ^mylist 0 499"},
    {"LRANGE_600 (first 600 elements)", "lrange_600|lrange", .text = "LRANGE ^mylist 0 599"},
    {"MSET (10 keys)", "mset", .text = "MSET" TEN(" #^__rand_int__ __data__")},
    {"MGET (10 keys)", "mget", "MGET" TEN(" #^__rand_int__"), .on_request = true},
    {"XADD", "xadd", .text = "XADD ^mystream * myfield __data__"},
    {"FUNCTION LOAD", "function_load", "FUNCTION LOAD REPLACE \"@\"", .on_request = true},
    {"FCALL", "fcall", "FCALL foo1 +", .on_request = true, .calls_function = true},
    {"DURABILITY", "durability", "SET __key__ __data__&", .on_request = true, .numbers_writes = true},
    {"PUBSUB", "pubsub", .delivery = DELIVERY_PUBSUB, .on_request = true},
    {"STREAM", "stream", .delivery = DELIVERY_STREAM, .on_request = true},
    {0},
};

/* Takes the next name off a list; returns false at its end. */
static bool take_name(const char **list, char *name, size_t size) {
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ", ");
    snprintf(name, size, "%.*s", (int)(length < size ? length : size), *list);
    *list += length;
    return length > 0;
}

static bool answers_to(const struct builtin *builtin, const char *name) {
    struct failure unused;
    int index;
    return parse_choice(name, builtin->names, &index, &unused);
}

bool builtin_selected(const struct builtin *builtin, const char *list) {
    if (!list) return !builtin->on_request;
    for (char name[64]; take_name(&list, name, sizeof name);)
        if (answers_to(builtin, name)) return true;
    return false;
}

bool builtin_check_names(const char *list, struct failure *failure) {
    if (!list) return true;
    char name[64];
    bool known = false;
    while (take_name(&list, name, sizeof name)) {
        known = false;
        for (const struct builtin *builtin = builtins; builtin->title && !known; builtin++)
            known = answers_to(builtin, name);
        if (!known) break;
    }
    if (known) return true;
    struct buffer names = {0};
    for (const struct builtin *builtin = builtins; builtin->title; builtin++)
        buffer_printf(&names, " %.*s", (int)strcspn(builtin->names, "|"), builtin->names);
    failure_set(failure, "-t: there is no test '%s'; choose from ping%s, or give a command after the flags", name,
                names.bytes);
    buffer_free(&names);
    return false;
}

void builtin_write_library(uint64_t functions, bool take_keys, struct buffer *out) {
    buffer_printf(out, "#!lua name=benchlib\n");
    for (uint64_t number = 1; number <= functions; number++)
        buffer_printf(out, "redis.register_function('foo%" PRIu64 "', function(%s) return %s end)\n", number,
                      take_keys ? "keys" : "", take_keys ? "nil" : "0");
}

static void write_fcall_keys(const struct options *options, struct buffer *line) {
    buffer_printf(line, "%" PRIu64, options->fcall_keys);
    for (uint64_t number = 1; number <= options->fcall_keys; number++)
        buffer_printf(line, " %skey%" PRIu64, options->cluster ? "{tag}:" : "", number);
}

void builtin_write_template(const struct builtin *builtin, const struct options *options, bool has_range,
                            struct buffer *line) {
    for (const char *at = builtin->text; *at; at++) {
        switch (*at) {
        case '#': buffer_printf(line, "__prefix__"); break;
        case '^': buffer_printf(line, "%s", options->cluster ? "{tag}:" : ""); break;
        case '~': buffer_printf(line, "%s", options->cluster && !has_range ? "{tag}:" : ""); break;
        case '$': buffer_printf(line, "%s", has_range ? "__rand_int__" : "0"); break;
        case '%': buffer_printf(line, "%s", options->values.ttl.high ? " EX __ttl__" : ""); break;
        case '@': builtin_write_library(options->functions, false, line); break;
        case '+': write_fcall_keys(options, line); break;
        case '&':
            if (options->wait_replicas)
                buffer_printf(line, " ; WAIT %" PRIu64 " %" PRIu64, options->wait_replicas,
                              (uint64_t)(options->wait_timeout / MILLISECOND));
            break;
        default: buffer_append(line, at, 1);
        }
    }
}
