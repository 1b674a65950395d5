#include "worker/findings.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct tally *findings_command(struct findings *findings, size_t command) {
    while (findings->command_count <= command)
        findings->commands = memory_extend(findings->commands, findings->command_count++, sizeof *findings->commands);
    return &findings->commands[command];
}

static void add_node(struct findings *findings, const char name[NODE_NAME_SIZE]) {
    findings->nodes = memory_extend(findings->nodes, findings->node_count, sizeof *findings->nodes);
    memcpy(findings->nodes[findings->node_count++].name, name, NODE_NAME_SIZE);
}

struct tally *findings_node(struct findings *findings, const struct topology *topology, size_t node) {
    while (findings->node_count <= node) add_node(findings, topology->nodes[findings->node_count].name);
    return &findings->nodes[node].tally;
}

void findings_note_error(struct findings *findings, const char *text, uint64_t count) {
    char kind[ERROR_KIND_SIZE] = {0};
    size_t length = strcspn(text, " ");
    memcpy(kind, text, length < sizeof kind ? length : sizeof kind - 1);
    struct error_kind *at = findings->errors, *end = at + findings->error_kind_count;
    while (at < end && strcmp(at->kind, kind) != 0) at++;
    if (at == findings->errors + ERROR_KINDS) {
        at--; /* the last place holds all further kinds */
    } else if (at == end) {
        snprintf(at->kind, sizeof at->kind, "%s", ++findings->error_kind_count == ERROR_KINDS ? "(other)" : kind);
        snprintf(at->example, sizeof at->example, "%s", text);
    }
    at->count += count;
}

void findings_note_gap(struct findings *findings, struct gap gap) {
    struct gaps *gaps = &findings->gaps;
    gaps->total += gap.length;
    if (gaps->count < GAPS_KEPT) gaps->list[gaps->count++] = gap;
}

/* Threads may have learnt of nodes in different orders. */
static void move_nodes(struct findings *sum, const struct findings *part) {
    for (const struct node_tally *node = part->nodes; node && node < part->nodes + part->node_count; node++) {
        const uint64_t *counts = node->tally.counts;
        if (!node->tally.latency && !counts[COUNT_ERRORS] && !counts[COUNT_REDIRECTS]) continue;
        size_t at = 0;
        while (at < sum->node_count && strcmp(sum->nodes[at].name, node->name) != 0) at++;
        if (at == sum->node_count) add_node(sum, node->name);
        tally_add(&sum->nodes[at].tally, &node->tally);
    }
}

void findings_move(struct findings *sum, struct findings *part) {
    for (size_t i = 0; i < part->command_count; i++) tally_add(findings_command(sum, i), &part->commands[i]);
    move_nodes(sum, part);
    for (int i = 0; i < TIMING_KINDS; i++) histogram_add(&sum->timings[i], part->timings[i]);
    for (size_t i = 0; i < part->error_kind_count; i++)
        findings_note_error(sum, part->errors[i].example, part->errors[i].count);
    if (part->tls.version) sum->tls = part->tls;
    if (part->gaps.total > sum->gaps.total) sum->gaps = part->gaps;
    if (part->busy > sum->busy) sum->busy = part->busy;
    if (part->behind > sum->behind) sum->behind = part->behind;
    sum->wrong_name |= part->wrong_name;
    sum->ended_in_gap |= part->ended_in_gap;
    sum->resumed += part->resumed;
    sum->cpu += part->cpu;
    sum->spin += part->spin;
    sum->late += part->late;
    sum->blocked += part->blocked;
    findings_free(part);
}

void findings_free(struct findings *findings) {
    for (size_t i = 0; i < findings->command_count; i++) tally_free(&findings->commands[i]);
    for (size_t i = 0; i < findings->node_count; i++) tally_free(&findings->nodes[i].tally);
    free(findings->commands);
    free(findings->nodes);
    for (int i = 0; i < TIMING_KINDS; i++) hdr_close(findings->timings[i]);
    *findings = (struct findings){0};
}
