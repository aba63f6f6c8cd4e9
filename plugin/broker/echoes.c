#include "broker/echoes.h"

#include "base/checksum.h"
#include "base/memory.h"

#include <stdlib.h>

/* An echo takes an interval here, one at the other broker, and these margins. The short ones are
 * for rooms that the other broker writes, where a wrong guess is likely and delays a real update.
 */
#define LONG_MARGIN (10 * SECOND)
#define SHORT_MARGIN (250 * MILLISECOND)
#define EVENT_MARGIN (500 * MILLISECOND)
#define SWEEP_PERIOD (50 * MILLISECOND)

enum {
    LOG_SIZE_UNBRIDGED = 1024,
    LOG_SIZE = 65536,
    MAX_SEARCH = 512, /* notes per update */
    MAX_HELD_BYTES = 8 << 20
};

enum note_kind {
    NOTE_FRAME,
    NOTE_EVENT,
    NOTE_UPDATE, /* from a bridge, and applied */
};

/* Records are numbered from 1, and the log is a ring of the newest. */
struct note {
    uint64_t topic;
    uint64_t payload;
    uint64_t previous; /* the number of the one before it in its bucket */
    nanos at;
    enum note_kind kind;
    bool is_answer; /* it was sent because of an update from a bridge */
};

/* The last frame and event of one topic that one bridge brought back. Echoes keep their order, so
 * no earlier one can follow. Another topic may take the slot; a frame can then match twice. */
struct position {
    uint64_t key;
    uint64_t last[NOTE_EVENT + 1];
};

struct index {
    uint64_t newest[LOG_SIZE]; /* by the topic's hash */
    struct position positions[LOG_SIZE];
};

struct held {
    struct table_entry entry;
    struct update update; /* owns the payload */
    nanos until;
    bool is_answer;
    char topic[];
};

struct echoes {
    uint64_t seed;
    echoes_release *release;
    void *context;

    struct note *log;
    size_t log_size;
    uint64_t count;
    struct index *index; /* NULL until a bridge brings an update */
    bool is_answering;   /* the latest update came from a bridge */

    struct table held;
    size_t held_bytes;
    nanos next_sweep;
};

static uint64_t hash_of(const struct echoes *echoes, struct bytes bytes)
{
    return checksum(bytes, echoes->seed);
}

/* NULL if the ring no longer has it. */
static const struct note *record_at(const struct echoes *echoes, uint64_t number)
{
    bool is_there = number && echoes->count - number < echoes->log_size;
    return is_there ? &echoes->log[number & (echoes->log_size - 1)] : NULL;
}

static void append(struct echoes *echoes, struct note note)
{
    echoes->count++;
    if (echoes->index) {
        uint64_t *newest = &echoes->index->newest[note.topic % LOG_SIZE];
        note.previous = *newest;
        *newest = echoes->count;
    }
    echoes->log[echoes->count & (echoes->log_size - 1)] = note;
}

/* The small log is copied, because the first update from a bridge may be an echo already. */
static bool build_index(struct echoes *echoes)
{
    struct note *log = calloc(LOG_SIZE, sizeof *log);
    struct index *index = calloc(1, sizeof *index);
    if (!log || !index) {
        free(log);
        free(index);
        return false;
    }
    struct echoes old = *echoes;
    echoes->log = log;
    echoes->log_size = LOG_SIZE;
    echoes->count = 0;
    echoes->index = index;
    uint64_t skipped = old.count > old.log_size ? old.count - old.log_size : 0;
    for (uint64_t number = skipped + 1; number <= old.count; number++) {
        append(echoes, *record_at(&old, number));
    }
    free(old.log);
    return true;
}

/* A walk through one topic's notes, newest first. */
struct walk {
    uint64_t topic;
    uint64_t number; /* of the note last returned */
    uint64_t next;
    size_t steps;
};

static struct walk walk_start(const struct echoes *echoes, uint64_t topic)
{
    return (struct walk){.topic = topic,
                         .next = echoes->index ? echoes->index->newest[topic % LOG_SIZE] : 0};
}

static const struct note *walk_next(const struct echoes *echoes, struct walk *walk)
{
    const struct note *note;
    while (walk->steps++ < MAX_SEARCH && (note = record_at(echoes, walk->next))) {
        walk->number = walk->next;
        walk->next = note->previous;
        if (note->topic == walk->topic) {
            return note;
        }
    }
    return NULL;
}

static bool has_bridge_written_since_frame(const struct echoes *echoes, uint64_t topic)
{
    struct walk walk = walk_start(echoes, topic);
    const struct note *note;
    while ((note = walk_next(echoes, &walk)) && note->kind == NOTE_EVENT) {
    }
    return note && note->kind == NOTE_UPDATE;
}

void echoes_note_frame(struct echoes *echoes, const struct frame *frame, nanos now)
{
    if (frame->topic[0] == '$') {
        return;
    }
    uint64_t topic = hash_of(echoes, bytes_of(frame->topic));
    /* An event leaves at once, so it belongs to the latest update. */
    append(echoes,
           (struct note){.topic = topic,
                         .payload = hash_of(echoes, frame->payload),
                         .at = now,
                         .kind = frame->seq ? NOTE_FRAME : NOTE_EVENT,
                         .is_answer = frame->seq ? has_bridge_written_since_frame(echoes, topic)
                                                 : echoes->is_answering});
}

/* How long after the note an equal update may be its echo. */
static nanos window_of(const struct note *note, bool is_newest, enum origin origin,
                       const struct room_rule *rule)
{
    if (note->is_answer && !is_newest) {
        /* One end is enough to stop an answer from going round: the one that owns the bridge. */
        return origin == FROM_REMOTE_BRIDGE ? 0
               : note->kind == NOTE_EVENT   ? EVENT_MARGIN
                                            : 2 * rule->interval + SHORT_MARGIN;
    }
    /* A repeated value may be what keeps the room from expiring. */
    nanos margin = rule->expire ? earlier(LONG_MARGIN, rule->expire / 4) : LONG_MARGIN;
    return 2 * rule->interval + margin;
}

struct echo {
    const struct note *note; /* NULL: none */
    uint64_t number;
    bool is_current; /* the room shows this frame, and no bridge has written since */
};

/* The oldest note that the update can be an echo of. */
static struct echo find_echo(const struct echoes *echoes, uint64_t topic,
                             const struct update *update, const struct position *position,
                             enum origin origin, nanos now)
{
    const struct room_rule *rule = update->route->block->rule;
    uint64_t payload = hash_of(echoes, update->payload);
    struct echo match = {0};
    bool has_newer = false;
    struct walk walk = walk_start(echoes, topic);
    for (const struct note *note; (note = walk_next(echoes, &walk));) {
        if (now - note->at > 2 * rule->interval + LONG_MARGIN) {
            break;
        }
        bool is_newest = note->kind == NOTE_FRAME && !has_newer;
        has_newer |= note->kind != NOTE_EVENT;
        if (note->kind != NOTE_UPDATE && note->payload == payload &&
            walk.number > position->last[note->kind] &&
            now - note->at < window_of(note, is_newest, origin, rule)) {
            match = (struct echo){note, walk.number, match.is_current || is_newest};
        }
    }
    return match;
}

static struct position *position_of(struct echoes *echoes, uint64_t topic, const void *connection)
{
    uint64_t key = checksum((struct bytes){(const char *)&connection, sizeof connection}, topic);
    struct position *position = &echoes->index->positions[key % LOG_SIZE];
    if (position->key != key) {
        *position = (struct position){.key = key};
    }
    return position;
}

static size_t held_size(const char *topic, const struct update *update)
{
    return sizeof(struct held) + strlen(topic) + update->payload.size;
}

/* Takes NULL. */
static void discard(struct echoes *echoes, struct held *held)
{
    if (held) {
        echoes->held_bytes -= held_size(held->topic, &held->update);
        memory_free((char *)held->update.payload.data);
        table_delete(&echoes->held, &held->entry);
    }
}

static bool hold(struct echoes *echoes, const char *topic, const struct update *update,
                 bool is_answer, nanos until)
{
    size_t size = held_size(topic, update);
    char *payload =
        echoes->held_bytes + size <= MAX_HELD_BYTES ? memory_alloc(update->payload.size + 1) : NULL;
    struct held *held = payload ? table_add(&echoes->held, bytes_of(topic)) : NULL;
    if (!held) {
        memory_free(payload);
        return false;
    }
    memcpy(payload, update->payload.data, update->payload.size);
    held->update = *update;
    held->update.route = NULL;
    held->update.payload.data = payload;
    held->until = until;
    held->is_answer = is_answer;
    echoes->held_bytes += size;
    return true;
}

static void note_update(struct echoes *echoes, const char *topic, nanos now)
{
    echoes->is_answering = true;
    append(echoes, (struct note){
                       .topic = hash_of(echoes, bytes_of(topic)), .at = now, .kind = NOTE_UPDATE});
}

static void release_held(struct echoes *echoes, struct held *held, nanos now)
{
    note_update(echoes, held->topic, now);
    echoes->release(echoes->context, held->topic, held->update);
    discard(echoes, held);
}

bool echoes_intercept(struct echoes *echoes, const char *topic, const struct update *update,
                      enum origin origin, nanos now)
{
    struct held *held =
        echoes->held.count ? (struct held *)table_find(&echoes->held, bytes_of(topic)) : NULL;
    if (origin == FROM_CLIENT || (!echoes->index && !build_index(echoes))) {
        echoes->is_answering = false;
        discard(echoes, held); /* released later, it would undo this newer update */
        return false;
    }
    uint64_t topic_hash = hash_of(echoes, bytes_of(topic));
    struct position *position = position_of(echoes, topic_hash, update->connection);
    struct echo match = find_echo(echoes, topic_hash, update, position, origin, now);
    if (match.note) {
        position->last[match.note->kind] = match.number;
        if (match.note->kind == NOTE_EVENT) {
            return true;
        }
        discard(echoes, held);
        bool is_answer = match.note->is_answer;
        nanos window = window_of(match.note, false, origin, update->route->block->rule);
        /* With no space to hold it, the likelier guess decides. */
        if (match.is_current || hold(echoes, topic, update, is_answer, now + window) ||
            !is_answer) {
            return true;
        }
    } else if (held) {
        release_held(echoes, held, now);
    }
    note_update(echoes, topic, now);
    return false;
}

struct sweep {
    struct echoes *echoes;
    nanos now;
    const void *ended; /* a connection, or NULL */
};

static void release_if_due(void *context, struct table_entry *entry)
{
    const struct sweep *sweep = context;
    struct held *held = (struct held *)entry;
    bool has_ended = held->update.connection == sweep->ended;
    if (has_ended && !held->is_answer) {
        /* The newer echo was lost with the connection, and this would undo a client's update. */
        discard(sweep->echoes, held);
    } else if (has_ended || held->until <= sweep->now) {
        release_held(sweep->echoes, held, sweep->now);
    }
}

static void visit_held(struct echoes *echoes, void (*visit)(void *, struct table_entry *),
                       void *context)
{
    for (size_t bucket = 0;
         echoes->held.count && table_step(&echoes->held, &bucket, visit, context);) {
    }
}

void echoes_step(struct echoes *echoes, nanos now)
{
    if (echoes->held.count && now >= echoes->next_sweep) {
        echoes->next_sweep = now + SWEEP_PERIOD;
        visit_held(echoes, release_if_due, &(struct sweep){echoes, now, NULL});
    }
}

void echoes_end_connection(struct echoes *echoes, const void *connection, nanos now)
{
    visit_held(echoes, release_if_due, &(struct sweep){echoes, now, connection});
}

struct echoes *echoes_create(uint64_t seed, echoes_release *release, void *context)
{
    struct echoes *echoes = malloc(sizeof *echoes);
    struct note *log = malloc(LOG_SIZE_UNBRIDGED * sizeof *log);
    if (echoes && log) {
        *echoes = (struct echoes){.seed = seed,
                                  .release = release,
                                  .context = context,
                                  .log = log,
                                  .log_size = LOG_SIZE_UNBRIDGED};
        if (table_init(&echoes->held, offsetof(struct held, topic), seed)) {
            return echoes;
        }
    }
    free(log);
    free(echoes);
    return NULL;
}

static void discard_entry(void *echoes, struct table_entry *entry)
{
    discard(echoes, (struct held *)entry);
}

void echoes_destroy(struct echoes *echoes)
{
    if (echoes) {
        visit_held(echoes, discard_entry, echoes);
        table_fini(&echoes->held);
        free(echoes->index);
        free(echoes->log);
        free(echoes);
    }
}
