#include "command/commands.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "options/parse.h"

/* A list has a space before and after each name. */
static bool listed(struct span name, const char *list) {
    char padded[32];
    if (name.length == 0 || name.length > sizeof padded - 2 || memchr(name.bytes, ' ', name.length)) return false;
    padded[0] = padded[name.length + 1] = ' ';
    for (size_t i = 0; i < name.length; i++) padded[i + 1] = (char)tolower((unsigned char)name.bytes[i]);
    return memmem(list, strlen(list), padded, name.length + 2) != NULL;
}

enum lookup command_lookup(struct span name) {
    if (listed(name, " mget hmget zmscore ")) return LOOKUP_EACH;
    bool one = listed(name, " get getex getdel getset dump hget hgetall hkeys hvals hrandfield lindex lrange"
                            " smembers srandmember zscore zrank zrevrank zrange zrevrange zrangebyscore"
                            " zrevrangebyscore xrange xrevrange json.get ");
    return one ? LOOKUP_ONE : LOOKUP_NONE;
}

bool command_reads_only(struct span name) {
    if (listed(name, " getex getdel getset ")) return false;
    return command_lookup(name) != LOOKUP_NONE ||
           listed(name, " exists type ttl pttl expiretime pexpiretime strlen getrange substr lcs getbit bitcount"
                        " bitpos bitfield_ro hexists hlen hstrlen hscan httl hpttl llen lpos scard sismember"
                        " smismember sscan sinter sintercard sunion sdiff zcard zcount zlexcount zrangebylex"
                        " zrevrangebylex zrandmember zscan zinter zintercard zunion zdiff geopos geodist geohash"
                        " geosearch georadius_ro georadiusbymember_ro xlen xread xpending xinfo object memory"
                        " sort_ro eval_ro evalsha_ro fcall_ro ");
}

bool command_reads_string(struct span name) { return listed(name, " get mget getex getdel getset getrange strlen "); }

bool command_sets_string(struct span name) { return listed(name, " set setex psetex mset "); }

bool command_has_one_reply(struct span name) {
    return !listed(name, " subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe monitor sync"
                         " psync replconf ");
}

bool command_is_about_connection(struct span name) {
    return !command_has_one_reply(name) ||
           listed(name, " select auth hello quit reset client watch unwatch asking readonly readwrite shutdown"
                        " replicaof slaveof failover ");
}

enum key_layout command_key_layout(struct span name) {
    if (listed(name, " ping echo info time config client cluster command dbsize scan keys randomkey multi exec"
                     " discard unwatch wait waitaof script function flushall flushdb save bgsave bgrewriteaof"
                     " lastsave slowlog latency debug acl hello auth select publish pubsub role module "))
        return LAYOUT_NONE;
    if (listed(name, " eval evalsha eval_ro evalsha_ro fcall fcall_ro blmpop bzmpop ")) return LAYOUT_COUNTED_SECOND;
    if (listed(name, " zunion zinter zdiff zintercard sintercard lmpop zmpop ")) return LAYOUT_COUNTED_FIRST;
    if (listed(name, " object memory xinfo xgroup msetex ")) return LAYOUT_SECOND;
    if (listed(name, " xread xreadgroup ")) return LAYOUT_STREAMS;
    if (listed(name, " bitop ")) return LAYOUT_FROM_SECOND;
    if (listed(name, " blpop brpop bzpopmin bzpopmax ")) return LAYOUT_ALL_BUT_LAST;
    if (listed(name, " rename renamenx copy smove lmove blmove rpoplpush brpoplpush lcs zrangestore geosearchstore "))
        return LAYOUT_TWO;
    if (listed(name, " sinterstore sunionstore sdiffstore pfmerge ")) return LAYOUT_ALL;
    size_t stride = command_key_stride(name);
    return stride == 2 ? LAYOUT_PAIRS : stride ? LAYOUT_ALL : LAYOUT_FIRST;
}

struct key_range command_keys(enum key_layout layout, const struct span *words, size_t count) {
    size_t first = 1, end = count;
    uint64_t keys;
    switch (layout) {
    case LAYOUT_NONE: end = 0; break;
    case LAYOUT_FIRST: end = 2; break;
    case LAYOUT_SECOND: first = 2, end = 3; break;
    case LAYOUT_TWO: end = 3; break;
    case LAYOUT_FROM_SECOND: first = 2; break;
    case LAYOUT_ALL_BUT_LAST: end = count > 2 ? count - 1 : count; break;
    case LAYOUT_ALL:
    case LAYOUT_PAIRS: break;
    case LAYOUT_COUNTED_FIRST:
    case LAYOUT_COUNTED_SECOND:
        first = layout == LAYOUT_COUNTED_FIRST ? 2 : 3;
        end = first + (first < count && parse_digits(words[first - 1], &keys) && keys < count ? keys : 1);
        break;
    case LAYOUT_STREAMS:
        while (first < count && !span_is(words[first - 1], "streams")) first++;
        end = (first + count + 1) / 2;
        break;
    }
    if (end > count) end = count;
    return first < end ? (struct key_range){first, end, layout == LAYOUT_PAIRS ? 2 : 1} : (struct key_range){0, 0, 1};
}

size_t command_first_key(const struct span *words, size_t count) {
    return command_keys(command_key_layout(words[0]), words, count).first;
}

bool command_may_block(struct span name) {
    return listed(name, " blpop brpop brpoplpush blmove blmpop bzpopmin bzpopmax bzmpop xread xreadgroup ");
}

struct blocking command_blocking(const struct span *words, size_t count) {
    if (count < 3 || !command_may_block(words[0])) return (struct blocking){0};
    if (!listed(words[0], " xread xreadgroup "))
        return (struct blocking){BLOCKS_ALWAYS, listed(words[0], " blmpop bzmpop ") ? 1 : count - 1};
    for (size_t i = 1; i + 1 < count && !span_is(words[i], "streams"); i++) {
        if (span_is(words[i], "block")) return (struct blocking){BLOCKS_BY_OPTION, i + 1};
        if (span_is(words[i], "group")) i += 2;
    }
    return (struct blocking){0};
}

size_t command_key_stride(struct span name) {
    if (listed(name, " mset msetnx ")) return 2;
    return listed(name, " mget del unlink exists touch watch sinter sunion sdiff pfcount ") ? 1 : 0;
}

size_t command_public_words(const struct span *words, size_t count) {
    if (listed(words[0], " auth hello migrate ")) return 1;
    if (count < 2) return count;
    return span_is(words[0], "acl") || (span_is(words[0], "config") && span_is(words[1], "set")) ? 2 : count;
}

void command_script_sha(struct span script, char sha[SHA_SIZE]) {
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)script.bytes, script.length, digest);
    for (size_t byte = 0; byte < sizeof digest; byte++) snprintf(sha + 2 * byte, 3, "%02x", digest[byte]);
}
