#include "workload/commands.h"

#include <ctype.h>
#include <string.h>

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

size_t command_first_key(const struct span *words, size_t count) {
    struct span name = words[0];
    size_t key = 1;
    if (listed(name, " ping echo info time config client cluster command dbsize scan keys randomkey multi exec"
                     " discard unwatch wait waitaof script function flushall flushdb save bgsave bgrewriteaof"
                     " lastsave slowlog latency debug acl hello auth select publish pubsub role module ")) {
        key = 0;
    } else if (listed(name, " eval evalsha eval_ro evalsha_ro fcall fcall_ro blmpop bzmpop ")) {
        key = count > 2 && !span_is(words[2], "0") ? 3 : 0;
    } else if (listed(name, " bitop object memory xinfo xgroup zunion zinter zdiff zintercard sintercard lmpop"
                            " zmpop msetex ")) {
        key = 2;
    } else if (listed(name, " xread xreadgroup ")) {
        while (key < count && !span_is(words[key - 1], "streams")) key++;
    }
    return key < count ? key : 0;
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
