#include "request/replayer.h"

/* In the capture, a blocking read had returned by its client's next command. Here it may take this much longer. */
#define PATIENCE (50 * MILLISECOND)
/* Turns, for each request that can be in flight. Fewer would leave clients idle, more would blur the order. */
enum { LEAD = 4 };

void replayer_init(struct replayer *replayer) {
    struct sender *sender = replayer->sender = replayer->pacer->sender;
    size_t count = (size_t)(sender->clients->end - sender->clients->first);
    replayer->tracks = memory_new(count, sizeof *replayer->tracks);
    replayer->ready = tournament_new(count);
    replayer->running = tournament_new(count);
    replayer->round_trip = PATIENCE; /* until one is known */
    replayer->lead = LEAD * sender->options->clients * sender->options->pipeline;
}

void replayer_free(struct replayer *replayer) {
    free(replayer->tracks);
    free(replayer->ready.tree);
    free(replayer->running.tree);
}

static bool is_paced(const struct replayer *replayer) { return replayer->receiver->paced; }

static uint64_t place_of(const struct replayer *replayer, const struct track *track) {
    const struct sender *sender = replayer->sender;
    uint64_t turn =
        (track->pass * sender->test->recording.count + track->entry) * sender->options->replay_copies + track->copy;
    if (turn >= replayer->turns) return NEVER;
    return is_paced(replayer) ? schedule_due(&replayer->pacer->schedule, turn) : turn;
}

static uint64_t due_at(const struct replayer *replayer, uint64_t place) {
    uint64_t due = replayer->pacer->zero + place;
    return place != NEVER && due < replayer->sender->window->deadline ? due : NEVER;
}

/* Under a count, the sender's budget is the clients that have not finished. */
static void move_on(struct replayer *replayer, struct track *track) {
    uint32_t next = replayer->sender->test->recording.entries[track->entry].next;
    track->pass += next <= track->entry;
    track->entry = next;
    track->place = place_of(replayer, track);
    replayer->sender->budget -= track->place == NEVER;
}

static void rank(struct replayer *replayer, size_t index) {
    const struct track *track = &replayer->tracks[index];
    uint64_t place = track->waits ? NEVER : track->place;
    bool has_room = sender_has_room(replayer->sender, &replayer->sender->clients->first[index]);
    tournament_set(&replayer->running, index, place);
    tournament_set(&replayer->ready, index, has_room ? place : NEVER);
}

void replayer_begin(struct replayer *replayer) {
    struct sender *sender = replayer->sender;
    uint64_t copies = sender->options->replay_copies;
    replayer->next_ready = 0;
    for (size_t i = 0; i < replayer->ready.players; i++) replayer->tracks[i].sent = 0;
    if (sender->window->elapsed) return;
    replayer->turns = sender->budget == NEVER ? NEVER : test_job_budget(sender->test, sender->options);
    replayer->waiting = replayer->starved = 0;
    if (replayer->turns != NEVER) sender->budget = 0;
    for (size_t i = 0; i < replayer->ready.players; i++) {
        uint64_t number = sender->clients->first[i].number;
        struct track *track = &replayer->tracks[i];
        *track = (struct track){.copy = number % copies, .entry = sender->test->recording.firsts[number / copies]};
        track->place = place_of(replayer, track);
        sender->budget += replayer->turns != NEVER && track->place != NEVER;
        rank(replayer, i);
    }
}

__attribute__((noinline)) void replayer_queue(struct replayer *replayer, struct client *client) {
    size_t index = (size_t)(client - replayer->sender->clients->first);
    struct track *track = &replayer->tracks[index];
    if (track->sent && !client->in_flight) {
        if (!track->waits) replayer->round_trip = clock_between(track->sent, replayer->sender->window->loop->now);
        track->sent = 0;
    }
    if (track->waits && !client->in_flight) {
        track->waits = false;
        track->excused_until = replayer->sender->window->loop->now;
        replayer->waiting--;
    }
    rank(replayer, index);
}

/* Whether a client that is about to block should be well past its next command already. Reads return other batches
 * than they did in the capture, so that a consumer can be left with reads that nothing feeds. */
static bool is_behind(struct replayer *replayer, size_t index) {
    const struct sender *sender = replayer->sender;
    uint64_t next = replayer->tracks[index].place;
    if (replayer->starved || next == NEVER) return replayer->starved;
    if (is_paced(replayer)) return replayer->pacer->zero + next + PATIENCE < sender->window->loop->now;
    tournament_set(&replayer->running, index, NEVER);
    uint64_t others = tournament_lowest(&replayer->running).number;
    return others == NEVER ? sender->clients->in_flight <= replayer->waiting : next + replayer->lead < others;
}

static void send_next(struct replayer *replayer, size_t index, uint64_t due) {
    struct sender *sender = replayer->sender;
    struct track *track = &replayer->tracks[index];
    const struct recorded *entry = &sender->test->recording.entries[track->entry];
    uint64_t variant = track->pass * sender->options->replay_copies + track->copy;
    enum blocks blocks = sender->test->jobs[entry->job].steps[0].blocks;
    if (due && due <= track->excused_until) due = track->excused_until = sender->window->loop->now;
    move_on(replayer, track);
    bool hurried = blocks && is_behind(replayer, index);
    track->waits = blocks == BLOCKS_ALWAYS || (blocks && !hurried);
    track->sent = sender->window->loop->now;
    replayer->waiting += track->waits;
    replayer->pacer->last_due = due;
    replayer->pacer->schedule.taken++;
    sender_start_entry(sender, &sender->clients->first[index], entry, variant, hurried, due);
}

/* When to give up the blocking reads, if they are all that is left and have commands behind them. */
static uint64_t starves_at(const struct replayer *replayer) {
    const struct sender *sender = replayer->sender;
    if (!replayer->waiting || replayer->turns == NEVER || !sender_is_active(sender) ||
        tournament_lowest(&replayer->running).number != NEVER || sender->clients->in_flight > replayer->waiting)
        return NEVER;
    uint64_t since =
        sender->last_entry_at > sender->window->last_reply ? sender->last_entry_at : sender->window->last_reply;
    if (is_paced(replayer)) { /* another thread may feed them until the schedule ends */
        uint64_t end = replayer->pacer->zero + schedule_due(&replayer->pacer->schedule, replayer->turns - 1);
        if (end > since) since = end;
    }
    /* Long enough for a read that has data to return. It lengthens the window, so it is no longer than that. */
    return since + MILLISECOND + 4 * replayer->round_trip;
}

/* Closing the connection is the one way to end a wait that needs no right and no other command. */
static void give_up_waits(struct replayer *replayer) {
    struct clients *clients = replayer->sender->clients;
    replayer->starved = true;
    for (struct client *client = clients->first; client < clients->end; client++) {
        const struct track *track = &replayer->tracks[client - clients->first];
        if (!track->waits || track->place == NEVER) continue;
        for (size_t node = 0; node < client->pipeline_count; node++) {
            struct pipeline *pipeline = client->pipelines[node];
            if (!pipeline || pipeline->head == pipeline->tail) continue;
            receiver_abandon(replayer->receiver, pipeline, COUNT_WAITING);
            pipeline_close(pipeline);
        }
        client_connect(clients, client, 0);
        replayer_queue(replayer, client);
    }
}

__attribute__((noinline)) void replayer_send_due(struct replayer *replayer) {
    struct sender *sender = replayer->sender;
    uint64_t now = sender->window->loop->now;
    struct standing first = tournament_lowest(&replayer->ready);
    if (is_paced(replayer)) {
        /* What has come to the front since the last call was waiting for its client. */
        replayer->pacer->was_blocked = first.number < replayer->next_ready;
        pacer_account_lateness(replayer->pacer, due_at(replayer, first.number));
    }
    for (; first.number != NEVER && sender_is_active(sender); first = tournament_lowest(&replayer->ready)) {
        uint64_t due = is_paced(replayer) ? due_at(replayer, first.number) : 0;
        if (is_paced(replayer) ? due > now
                               : now >= sender->window->deadline ||
                                     first.number > tournament_lowest(&replayer->running).number + replayer->lead)
            break;
        if (sender_has_room(sender, &sender->clients->first[first.player])) send_next(replayer, first.player, due);
        rank(replayer, first.player);
    }
    replayer->next_ready = first.number;
    replayer->pacer->schedule.due = tournament_lowest(&replayer->running).number;
    if (starves_at(replayer) <= now) give_up_waits(replayer);
}

uint64_t replayer_wake(struct replayer *replayer) {
    uint64_t starves = starves_at(replayer);
    if (!is_paced(replayer) || !sender_is_active(replayer->sender)) return starves;
    uint64_t due = due_at(replayer, tournament_lowest(&replayer->ready).number);
    return clock_earlier(starves, pacer_wake_for(replayer->pacer, due));
}

/* Counts what the client had due and never sent. An absurd rate leaves billions, which are taken in whole passes. */
static void skip_due(struct replayer *replayer, struct track *track, bool excused) {
    const struct test *test = replayer->sender->test;
    struct window *window = replayer->sender->window;
    uint64_t first_entry = track->entry, first_pass = track->pass, requests_in_pass = 0;
    for (uint64_t due; (due = due_at(replayer, track->place)) != NEVER; move_on(replayer, track)) {
        uint64_t requests = test->jobs[test->recording.entries[track->entry].job].step_count;
        if (track->pass == first_pass || (track->pass == first_pass + 1 && track->entry < first_entry))
            requests_in_pass += requests;
        struct track later = *track;
        later.pass += (track->pass - first_pass) / 1000;
        if (later.pass > track->pass && due_at(replayer, place_of(replayer, &later)) != NEVER) {
            requests += (later.pass - track->pass) * requests_in_pass;
            track->pass = later.pass;
        }
        window_count(window, excused ? COUNT_WAITING : COUNT_UNSENT, requests);
        if (!excused) histogram_record(window->slice->tally.latency, clock_between(due, window->end), requests);
    }
}

void replayer_end(struct replayer *replayer) {
    if (!is_paced(replayer)) return;
    uint64_t oldest = NEVER;
    bool had_jobs = replayer->sender->budget;
    for (size_t i = 0; i < replayer->ready.players; i++) {
        struct track *track = &replayer->tracks[i];
        uint64_t due = due_at(replayer, track->place);
        bool excused = track->waits || due <= track->excused_until;
        if (!excused) oldest = clock_earlier(oldest, due);
        if (replayer->sender->window->deadline != NEVER) skip_due(replayer, track, excused);
        rank(replayer, i);
    }
    pacer_close_burst(replayer->pacer, oldest, had_jobs);
}
