/* Any answer to an inquiry, and any redirect, is refused with a reason or leaves every slot with a node. */
#include <hiredis/hiredis.h>

#include "base/memory.h"
#include "require.h"
#include "resp/cluster.h"
#include "resp/primary.h"

static void take(const struct inquiry *inquiry, const redisReply *answer) {
    static const struct options options = {.host = "127.0.0.1", .port = 1, .sentinel.master = "name"};
    static struct topology topology;
    struct failure failure = {0};
    uint16_t node = 0;
    bool asking;
    REQUIRE(topology_init(&topology, &options, &failure));
    topology.in_worker = true; /* so that no name is looked up */
    if (answer->type == REDIS_REPLY_ERROR) topology_take_redirect(&topology, answer->str, 0, &node, &asking, &failure);
    else REQUIRE(inquiry->take(&topology, 0, answer, &failure) != failure_is_set(&failure));
    REQUIRE(node < topology.count);
    for (size_t slot = 0; slot < SLOT_COUNT; slot += 127) REQUIRE(topology.owner[slot] < topology.count);
    topology_free(&topology);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    const struct inquiry *inquiries[] = {&sentinel_inquiry, &pending_failover_inquiry, &role_inquiry, &cluster_inquiry};
    redisReader *reader = redisReaderCreate();
    void *answer = NULL;
    reader->maxelements = SLOT_COUNT;
    if (redisReaderFeed(reader, (const char *)bytes, length) == REDIS_OK) redisReaderGetReply(reader, &answer);
    for (size_t i = 0; answer && i < COUNT_OF(inquiries); i++) take(inquiries[i], answer);
    freeReplyObject(answer);
    redisReaderFree(reader);
    return 0;
}
