#include "route.h"

#include <string.h>

#include "cluster.h"
#include "issue.h"
#include "link.h"

#define REFRESH_INTERVAL (50 * MILLISECOND)
#define REFRESH_TIMEOUT (250 * MILLISECOND)

static uint16_t choose_reader(struct worker *worker, uint16_t primary) {
    const struct node *node = &worker->topology.nodes[primary];
    uint64_t choices = node->replica_count + (worker->options->replica_reads == REPLICAS_TOO);
    uint64_t choice = choices ? worker->reads_routed++ % choices : 0;
    return choice < node->replica_count ? node->replicas[choice] : primary;
}

struct link *route_step(struct worker *worker, struct client *client, const struct flight *flight,
                        const struct step *step) {
    const struct source *source = &worker->source;
    char *key = buffer_reserve(&worker->key, step->route ? step->route->max_size : TAG_LETTERS), *end = key;
    if (step->route) {
        end = pattern_write(step->route, source->values, flight->numbers, key);
    } else {
        /* Without a key a client keeps to one primary, as a SCAN cursor needs. */
        for (int i = 0; i < TAG_LETTERS; i++)
            *end++ = (char)(source->tags[client->number % source->tag_count] >> 8 * i);
    }
    uint16_t node = worker->topology.owner[slot_of((struct span){key, (size_t)(end - key)})];
    if (worker->options->replica_reads && step->reads_only) node = choose_reader(worker, node);
    return link_to(worker, client, node);
}

/* "MOVED 3999 127.0.0.1:6381"; the host may be a name, an IPv6 address without brackets, or empty. */
static bool parse_redirect(struct worker *worker, struct link *link, struct redirect *redirect) {
    const char *text = link->scanner.reply.error;
    redirect->asking = strncmp(text, "ASK ", 4) == 0;
    if (!redirect->asking && strncmp(text, "MOVED ", 6) != 0) return false;
    const char *digits = strchr(text, ' ') + 1, *host = strchr(digits, ' '), *colon = host ? strrchr(host, ':') : NULL;
    uint64_t slot, port;
    if (!colon || !parse_digits((struct span){digits, (size_t)(host - digits)}, &slot) || slot >= SLOT_COUNT ||
        !parse_digits(span_of(colon + 1), &port))
        return false;
    struct failure cause;
    if (!topology_node(&worker->topology, (struct span){host + 1, (size_t)(colon - host - 1)}, port, link->node,
                       &redirect->node, &cause)) {
        failure_locate(&cause, "cannot follow its redirect");
        worker_fail(worker, link, &cause);
        return false;
    }
    if (!redirect->asking) worker->topology.owner[slot] = redirect->node;
    return true;
}

/* Steps that were counted before the redirect came, such as MULTI, go out again without being counted. */
static void resend_unit(struct worker *worker, struct link *link, const struct request *last) {
    struct redirect redirect = link->redirect;
    struct flight *flight = last->flight;
    struct link *target = link_to(worker, link->client, redirect.node);
    link->redirect.from = NULL;
    if (redirect.asking) issue_aside(worker, target, flight, "*1\r\n$6\r\nASKING\r\n", last->written);
    for (const struct step *step = &flight->job->steps[last->step->unit_first]; step <= last->step; step++)
        issue_step(worker, target, flight, step, step >= redirect.from, last->written);
}

bool route_follow(struct worker *worker, struct link *link, const struct request *request) {
    struct flight *flight = request->flight;
    if (!link->redirect.from) {
        if (link->scanner.reply.kind != REPLY_ERROR || flight->redirects >= LIMIT_REDIRECTS + flight->job->step_count ||
            !parse_redirect(worker, link, &link->redirect))
            return false;
        link->redirect.from = request->step;
        flight->redirects++;
        worker_count(worker, COUNT_REDIRECTS, 1);
        findings_node(&worker->findings, &worker->topology, link->node)->counts[COUNT_REDIRECTS]++;
    }
    if (request->step == &flight->job->steps[request->step->unit_last]) resend_unit(worker, link, request);
    return true;
}

void route_refresh(struct worker *worker, uint16_t lost) {
    if (worker->now < worker->next_refresh) return;
    struct topology *topology = &worker->topology;
    struct failure ignored;
    for (size_t node = 0; node < topology->count; node++)
        if (node != lost && topology->nodes[node].serves &&
            cluster_discover(topology, node, &worker->plan->tls, REFRESH_TIMEOUT, &ignored))
            break;
    worker->now = clock_now();
    worker->next_refresh = worker->now + REFRESH_INTERVAL;
}
