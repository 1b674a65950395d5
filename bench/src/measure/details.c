#include "measure/details.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct tally *details_command(struct details *details, size_t command) {
    while (details->command_count <= command)
        details->commands = memory_extend(details->commands, details->command_count++, sizeof *details->commands);
    return &details->commands[command];
}

static void add_node(struct details *details, const char name[NODE_NAME_SIZE]) {
    details->nodes = memory_extend(details->nodes, details->node_count, sizeof *details->nodes);
    memcpy(details->nodes[details->node_count++].name, name, NODE_NAME_SIZE);
}

struct node_tally *details_node(struct details *details, const struct topology *topology, size_t node) {
    while (details->node_count <= node) add_node(details, topology->nodes[details->node_count].name);
    return &details->nodes[node];
}

void details_note_error(struct details *details, const char *text, uint64_t count) {
    char kind[ERROR_KIND_SIZE] = {0};
    size_t length = strcspn(text, " ");
    memcpy(kind, text, length < sizeof kind ? length : sizeof kind - 1);
    struct error_kind *at = details->errors, *end = at + details->error_kind_count;
    while (at < end && strcmp(at->kind, kind) != 0) at++;
    if (at == details->errors + ERROR_KINDS) {
        at--; /* the last place holds all further kinds */
    } else if (at == end) {
        snprintf(at->kind, sizeof at->kind, "%s", ++details->error_kind_count == ERROR_KINDS ? "(other)" : kind);
        snprintf(at->example, sizeof at->example, "%s", text);
    }
    at->count += count;
}

void details_note_retry(struct details *details, const char *cause) {
    if (!*details->retry_cause) snprintf(details->retry_cause, sizeof details->retry_cause, "%s", cause);
}

void details_note_gap(struct details *details, struct gap gap) {
    struct gaps *gaps = &details->gaps;
    gaps->total += gap.length;
    if (gaps->count < GAPS_KEPT) gaps->list[gaps->count++] = gap;
}

void details_note_failover(struct details *details, uint64_t time, const struct node *primary) {
    if (details->failovers.count == FAILOVERS_KEPT) return;
    struct failover *failover = &details->failovers.list[details->failovers.count++];
    failover->time = time;
    memcpy(failover->address, primary->name, NODE_NAME_SIZE);
}

void details_note_drop(struct details *details, struct drop drop) {
    if (details->drop_count < DROPS_KEPT) details->drops[details->drop_count++] = drop;
}

/* Threads may have learnt of nodes in different orders. */
static void move_nodes(struct details *sum, const struct details *part) {
    for (const struct node_tally *node = part->nodes; node && node < part->nodes + part->node_count; node++) {
        const uint64_t *counts = node->tally.counts;
        if (!node->tally.latency && !counts[COUNT_OPS] && !counts[COUNT_ERRORS] && !counts[COUNT_REDIRECTS]) continue;
        size_t at = 0;
        while (at < sum->node_count && strcmp(sum->nodes[at].name, node->name) != 0) at++;
        if (at == sum->node_count) add_node(sum, node->name);
        tally_add(&sum->nodes[at].tally, &node->tally);
        histogram_add(&sum->nodes[at].from_write, node->from_write);
    }
}

void details_move(struct details *sum, struct details *part) {
    for (size_t i = 0; i < part->command_count; i++) tally_add(details_command(sum, i), &part->commands[i]);
    move_nodes(sum, part);
    for (int i = 0; i < TIMING_KINDS; i++) histogram_add(&sum->timings[i], part->timings[i]);
    for (size_t i = 0; i < part->error_kind_count; i++)
        details_note_error(sum, part->errors[i].example, part->errors[i].count);
    for (size_t i = 0; i < part->drop_count; i++) details_note_drop(sum, part->drops[i]);
    details_note_retry(sum, part->retry_cause);
    if (part->tls.version) sum->tls = part->tls;
    if (part->gaps.total > sum->gaps.total) sum->gaps = part->gaps;
    if (part->failovers.count > sum->failovers.count) sum->failovers = part->failovers;
    if (part->sentinel_silence > sum->sentinel_silence) sum->sentinel_silence = part->sentinel_silence;
    if (part->busy > sum->busy) sum->busy = part->busy;
    if (part->behind > sum->behind) sum->behind = part->behind;
    sum->wrong_name |= part->wrong_name;
    sum->ended_in_gap |= part->ended_in_gap;
    sum->resumed += part->resumed;
    sum->cpu += part->cpu;
    sum->spin += part->spin;
    cardinality_merge(&sum->keys, &part->keys);
    sum->paused += part->paused;
    sum->late += part->late;
    sum->blocked += part->blocked;
    details_free(part);
}

void details_free(struct details *details) {
    for (size_t i = 0; i < details->command_count; i++) tally_free(&details->commands[i]);
    for (size_t i = 0; i < details->node_count; i++) {
        tally_free(&details->nodes[i].tally);
        hdr_close(details->nodes[i].from_write);
    }
    free(details->commands);
    free(details->nodes);
    numbering_free(&details->keys.sample);
    for (int i = 0; i < TIMING_KINDS; i++) hdr_close(details->timings[i]);
    *details = (struct details){0};
}
