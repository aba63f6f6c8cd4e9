#include "cluster/node.h"

#include "redis/messages.h"

#include <stdio.h>

/* The link notices a silent Redis sooner. This is for one that answers but never shows us our
 * own batches. */
#define MAX_STUCK (10 * SECOND)
/* Time to trim the Stream. A Redis that takes a heartbeat may still refuse any larger batch. */
#define FULL_HOLD (2 * SECOND)
#define COMPLAINT_PERIOD (10 * SECOND)

enum {
    LEAST_SCAN = 8,
    MOST_SCAN = 1024,
    SCAN_BYTES = 1 << 20
};

static int tag_of(const struct cluster *cluster, enum command command)
{
    return (int)((cluster->session & 0xffffff) * COMMAND_KINDS + command);
}

struct message *session_begin_command(struct cluster *cluster, enum command command)
{
    struct message *message =
        message_new(command == COMMAND_READ ? LINK_BLOCKING_COMMAND : LINK_COMMAND,
                    tag_of(cluster, command), cluster->connection);
    if (!message) {
        session_out_of_memory(cluster);
    }
    return message;
}

void session_post(struct cluster *cluster, struct message *command)
{
    if (command->body.failed) {
        message_free(command);
        session_out_of_memory(cluster);
        return;
    }
    *(cluster->first_command ? &cluster->last_command->next : &cluster->first_command) = command;
    cluster->last_command = command;
}

static void log_state(struct cluster *cluster, enum severity severity, const char *state,
                      const char *detail)
{
    char line[sizeof cluster->logged_state];
    snprintf(line, sizeof line, "Redis is %s%s", state, detail);
    if (strcmp(line, cluster->logged_state) != 0) {
        memcpy(cluster->logged_state, line, sizeof line);
        log_printf(cluster->rooms->log, severity, "%s", line);
    }
}

void session_complain(struct cluster *cluster, const char *what, enum wire_result result)
{
    struct rooms *rooms = cluster->rooms;
    nanos *last = &cluster->complained_at[result];
    if (!*last || rooms->clock.now - *last >= COMPLAINT_PERIOD) {
        *last = rooms->clock.now;
        log_printf(rooms->log, SEVERITY_WARNING, "skipped %s in Redis: %s", what,
                   result == WIRE_DAMAGED ? "it is damaged"
                                          : "its format is unknown, perhaps from a newer version");
    }
}

static void drop_reply(struct cluster *cluster)
{
    message_free(cluster->inbox.reply);
    cluster->inbox =
        (struct inbox){.progress_at = cluster->inbox.progress_at, .lag = cluster->inbox.lag};
}

static void stop(struct cluster *cluster)
{
    /* Half an entry cannot be resumed. */
    cluster->is_loaded &= cluster->inbox.items.left == 0;
    cluster->phase = PHASE_WAITING;
    cluster->session++;
    cluster->walk_cursor = SIZE_MAX;
    drop_reply(cluster);
    outbox_reset(cluster);
    tidy_finish_call(cluster, false);
}

void session_restart(struct cluster *cluster, const char *cause, bool reload, nanos delay)
{
    log_state(cluster, SEVERITY_WARNING, "out of step: ", cause);
    stop(cluster);
    cluster->is_loaded &= !reload;
    cluster->retry_at = cluster->rooms->clock.now + delay;
}

void session_out_of_memory(struct cluster *cluster)
{
    session_restart(cluster, "this broker ran out of memory", true, SECOND);
}

static void begin(struct cluster *cluster)
{
    struct message *command = session_begin_command(cluster, COMMAND_TIME);
    if (command) {
        cluster->phase = PHASE_TIMING;
        command_time(&command->body, cluster->prefix, lineage_is_wanted(cluster));
        session_post(cluster, command);
    }
}

void session_read_on(struct cluster *cluster)
{
    drop_reply(cluster);
    struct message *command = session_begin_command(cluster, COMMAND_READ);
    if (command) {
        command_read(&command->body, cluster->prefix, cluster->read_until);
        session_post(cluster, command);
    }
}

static void replay(struct cluster *cluster)
{
    cluster->phase = PHASE_REPLAYING;
    cluster->read_until = cluster->position;
    cluster->inbox.progress_at = cluster->rooms->clock.now;
    outbox_flush(cluster, 0);
    cluster->replay_ends = cluster->outbox.sent;
    cluster->replay_lag = NEVER;
    if (cluster->phase == PHASE_REPLAYING) {
        session_read_on(cluster);
    }
}

static void go_live(struct cluster *cluster)
{
    struct rooms *rooms = cluster->rooms;
    /* Deletions can have been forgotten only if this very Redis has run for long without us. */
    nanos absent_since =
        later(rooms->identity.last_in_cluster - rooms->clock.offset, cluster->stream_born);
    cluster->was_away_long =
        rooms->identity.last_in_cluster && rooms->clock.now - absent_since > DELETION_MEMORY;
    cluster->phase = PHASE_LIVE;
    cluster->live_count++;
    cluster->live_since = rooms->clock.now;
    cluster->walk_cursor = 0;
    cluster->paused_until = 0;
    log_state(cluster, SEVERITY_NOTICE, "in reach at ", cluster->address);
}

static void wait_for_memory(struct cluster *cluster)
{
    cluster->phase = PHASE_FULL;
    cluster->was_refused = false;
    cluster->full_since = cluster->tidy.next_at = cluster->rooms->clock.now;
    cluster->paused_until = 0;
    char cause[sizeof cluster->address + 64];
    snprintf(cause, sizeof cause, "%s: it is out of memory (OOM); raise its maxmemory",
             cluster->address);
    log_state(cluster, SEVERITY_WARNING, "out of reach: ", cause);
}

void session_end_replay(struct cluster *cluster)
{
    /* More has happened while we read. Go on for as long as that brings us nearer the present. */
    nanos lag = cluster->inbox.lag;
    if (lag > BATCH_PERIOD && lag < cluster->replay_lag / 2) {
        cluster->replay_lag = lag;
        cluster->replay_ends = cluster->outbox.sent + 1;
        cluster->outbox.flushed_at = cluster->rooms->clock.now - HEARTBEAT_PERIOD;
        return;
    }
    /* Not before: a snapshot can be from further on than a failover kept of the Stream. */
    cluster->is_loaded = true;
    cluster->tidy.mark = (struct stream_id){0};
    (cluster->is_full || cluster->was_refused ? wait_for_memory : go_live)(cluster);
}

/* -1 if it is none, or is too large for a time in microseconds. */
static int64_t read_number(struct reader *strings)
{
    uint64_t number;
    bool fits =
        wire_parse_number(read_sized(strings), &number) && number < WIRE_STAMP_LIMIT / MICROSECOND;
    return fits ? (int64_t)number : -1;
}

/* At first contact the clock is set, forward or back, and the stamps made so far move with it.
 * After that it only follows the other brokers' clocks, and only forward. */
static bool learn_time(struct cluster *cluster, struct reader strings)
{
    struct rooms *rooms = cluster->rooms;
    int64_t seconds = read_number(&strings);
    int64_t micros = read_number(&strings);
    int64_t last_batch = read_number(&strings);
    if (seconds <= 0 || seconds >= WIRE_STAMP_LIMIT / SECOND - 1 || micros < 0 || micros > 999999) {
        return false;
    }
    cluster->redis_offset = seconds * SECOND + micros * MICROSECOND - rooms->clock.now;
    if (!cluster->knows_time) {
        cluster->knows_time = true;
        /* Redis's clock may have been set back since the cluster took its time from it. */
        stamp offset = later(cluster->redis_offset, last_batch * MICROSECOND - rooms->clock.now);
        cluster->provisional_shift =
            later(offset - rooms->clock.offset,
                  cluster->provisional_after + 1 - cluster->provisional_from);
        rooms->clock.offset += cluster->provisional_shift;
        rooms->clock.last += cluster->provisional_shift;
        lineage_join(cluster, read_sized(&strings));
    }
    return true;
}

static void scan(struct cluster *cluster, struct bytes cursor, size_t count)
{
    cluster->scan_count = count;
    struct message *command = session_begin_command(cluster, COMMAND_SCAN);
    if (command) {
        command_scan(&command->body, cluster->prefix, cursor, count);
        session_post(cluster, command);
    }
}

static void locate(struct cluster *cluster)
{
    cluster->phase = PHASE_LOCATING;
    cluster->history++;
    cluster->history_began = cluster->outbox.sent + 1;
    cluster->load_offset = cluster->rooms->clock.offset;
    outbox_flush(cluster, 0);
    struct message *command = session_begin_command(cluster, COMMAND_FIRST);
    if (command) {
        command_first(&command->body, cluster->prefix);
        session_post(cluster, command);
    }
}

static bool note_append(struct cluster *cluster, struct reader strings)
{
    cluster->is_full = read_number(&strings) == 1;
    if (cluster->is_full && !strings.left) {
        stop(cluster);
        cluster->was_refused = true;
        return true;
    }
    struct stream_id id;
    struct stream_id born;
    if (!stream_id_parse(read_sized(&strings), &id) ||
        !stream_id_parse(read_sized(&strings), &born)) {
        return false;
    }
    cluster->steady_since = read_number(&strings) * MICROSECOND;
    cluster->stream_born =
        (nanos)(born.time % (uint64_t)(STAMP_LIMIT / MILLISECOND)) * MILLISECOND -
        cluster->redis_offset;
    outbox_note_answer(cluster);
    /* Ids follow Redis's wall clock. If that went back, we would wait for entries in vain. */
    if (cluster->outbox.answered > cluster->outbox.seen && cluster->phase >= PHASE_REPLAYING &&
        stream_id_compare(id, cluster->read_until) <= 0 && !cluster->is_leaving) {
        session_restart(cluster, "it has lost recent writes, which the brokers now restore", true,
                        0);
    } else if (cluster->phase == PHASE_FULL && !cluster->is_full && !cluster->is_leaving &&
               cluster->rooms->clock.now >= cluster->full_since + FULL_HOLD) {
        go_live(cluster);
    }
    return true;
}

/* False if the reply makes no sense. */
static bool take_reply(struct cluster *cluster, struct message **reply)
{
    struct reader strings = reader_of(buffer_bytes(&(*reply)->body));
    switch ((*reply)->tag % COMMAND_KINDS) {
    case COMMAND_TIME:
        if (!learn_time(cluster, strings)) {
            return false;
        }
        (cluster->is_loaded ? replay : locate)(cluster);
        return true;
    case COMMAND_APPEND:
        return note_append(cluster, strings);
    case COMMAND_FIRST:
        /* The first entry is always in the snapshots already, or is an empty marker. */
        if (!stream_id_parse(read_sized(&strings), &cluster->position)) {
            return false;
        }
        cluster->position_clock = 0;
        cluster->phase = PHASE_LOADING;
        scan(cluster, bytes_of("0"), LEAST_SCAN);
        return true;
    case COMMAND_BEQUEATH:
        cluster->awaits_bequest = false;
        return true;
    case COMMAND_TIDY:
        tidy_finish_call(cluster, read_number(&strings) == 1);
        return true;
    default:
        drop_reply(cluster);
        cluster->inbox.lead = read_sized(&strings);
        cluster->inbox.strings = strings;
        cluster->inbox.reply = *reply;
        *reply = NULL;
        return true;
    }
}

static void copy_text(char *to, size_t size, const struct buffer *text)
{
    snprintf(to, size, "%.*s", (int)text->size, text->size ? text->data : "");
}

void session_receive(struct cluster *cluster, struct message *message)
{
    char text[400];
    if (message->kind == LINK_REPLY) {
        if (message->tag / COMMAND_KINDS == tag_of(cluster, 0) / COMMAND_KINDS &&
            !take_reply(cluster, &message)) {
            session_restart(cluster, "it gave a reply that makes no sense", true, SECOND);
        }
    } else if (message->kind == LINK_NOTICE) {
        copy_text(text, sizeof text, &message->body);
        log_printf(cluster->rooms->log, SEVERITY_WARNING, "%s", text);
    } else if (message->kind == LINK_UP) {
        stop(cluster);
        cluster->connection = message->number;
        cluster->retry_at = 0;
        copy_text(cluster->address, sizeof cluster->address, &message->body);
    } else {
        stop(cluster);
        cluster->connection = 0;
        cluster->paused_until = 0;
        copy_text(text, sizeof text, &message->body);
        log_state(cluster, SEVERITY_WARNING, "out of reach: ", text);
    }
    message_free(message);
}

/* Rooms may be tiny or huge, so a page's length follows the size of the last. */
static size_t next_scan_count(const struct cluster *cluster)
{
    size_t count = cluster->scan_count;
    if (cluster->inbox.reply->body.size > SCAN_BYTES) {
        return count > LEAST_SCAN ? count / 2 : count;
    }
    return count < MOST_SCAN ? count * 2 : count;
}

static void load_step(struct cluster *cluster)
{
    struct inbox *inbox = &cluster->inbox;
    if (inbox->strings.left) {
        items_take_snapshot(cluster);
    } else if (bytes_equal(inbox->lead, bytes_of("0"))) {
        replay(cluster);
    } else {
        scan(cluster, inbox->lead, next_scan_count(cluster));
        drop_reply(cluster);
    }
}

nanos session_wake_time(const struct cluster *cluster)
{
    if (cluster->inbox.reply) {
        return 0;
    }
    if (cluster->phase == PHASE_WAITING) {
        return cluster->connection ? cluster->retry_at : NEVER;
    }
    nanos stuck_since = cluster->phase >= PHASE_REPLAYING ? outbox_stuck_since(cluster) : NEVER;
    return stuck_since == NEVER ? NEVER : stuck_since + MAX_STUCK;
}

bool session_step(struct cluster *cluster)
{
    if (cluster->rooms->clock.now < session_wake_time(cluster)) {
        return false;
    }
    if (cluster->inbox.reply) {
        (cluster->phase == PHASE_LOADING ? load_step : stream_step)(cluster);
    } else if (cluster->phase == PHASE_WAITING) {
        begin(cluster);
    } else {
        session_restart(cluster, "its Stream does not show what this broker wrote", true, 0);
    }
    return true;
}
