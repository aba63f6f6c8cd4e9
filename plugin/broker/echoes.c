#include "broker/echoes.h"

#include "base/checksum.h"
#include "base/memory.h"

#include <assert.h>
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

/* Notes are numbered from 1, and the log is a ring of the newest. */
struct note {
    uint64_t number;
    uint64_t previous; /* the number of the one before it in its bucket */
    uint64_t topic;    /* hashes */
    uint64_t payload;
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
    struct table held;
    size_t held_bytes;
    nanos next_sweep;
    bool is_answering; /* the latest update came from a bridge */

    /* Until a bridge brings an update, only the start of `log` is used. The pages of the rest are
     * never touched, and so take no memory. */
    bool is_bridged;
    uint64_t count;
    struct note log[LOG_SIZE];
    uint64_t newest[LOG_SIZE]; /* each bucket's newest note, by the topic's hash */
    struct position positions[LOG_SIZE];
};

static uint64_t hash_of(const struct echoes *echoes, struct bytes bytes)
{
    return checksum(bytes, echoes->seed);
}

/* NULL if the ring no longer has it. */
static const struct note *note_at(const struct echoes *echoes, uint64_t number)
{
    const struct note *note = &echoes->log[number % LOG_SIZE];
    return number && note->number == number ? note : NULL;
}

static void append(struct echoes *echoes, struct note note)
{
    note.number = ++echoes->count;
    if (echoes->is_bridged) {
        note.previous = echoes->newest[note.topic % LOG_SIZE];
        echoes->newest[note.topic % LOG_SIZE] = note.number;
    }
    echoes->log[echoes->is_bridged ? note.number % LOG_SIZE : note.number % LOG_SIZE_UNBRIDGED] =
        note;
}

/* The short log is appended again, because the first update from a bridge may be an echo already.
 * Each note keeps its number, so it stays in its slot or moves beyond the short log. */
static void start_full_log(struct echoes *echoes)
{
    uint64_t last = echoes->count;
    echoes->is_bridged = true;
    echoes->count = last > LOG_SIZE_UNBRIDGED ? last - LOG_SIZE_UNBRIDGED : 0;
    while (echoes->count < last) {
        append(echoes, echoes->log[(echoes->count + 1) % LOG_SIZE_UNBRIDGED]);
    }
}

static bool has_bridge_written_since_frame(const struct echoes *echoes, uint64_t topic)
{
    const struct note *note = note_at(echoes, echoes->newest[topic % LOG_SIZE]);
    for (int i = 0; note && i < MAX_SEARCH; i++, note = note_at(echoes, note->previous)) {
        if (note->topic == topic && note->kind != NOTE_EVENT) {
            return note->kind == NOTE_UPDATE;
        }
    }
    return false;
}

void echoes_note_frame(struct echoes *echoes, const struct frame *frame, nanos now)
{
    if (frame->topic[0] == '$') {
        return;
    }
    struct note note = {.topic = hash_of(echoes, bytes_of(frame->topic)),
                        .payload = hash_of(echoes, frame->payload),
                        .at = now,
                        .kind = frame->seq ? NOTE_FRAME : NOTE_EVENT};
    /* An event leaves at once, so it belongs to the latest update. */
    note.is_answer = note.kind == NOTE_EVENT
                         ? echoes->is_answering
                         : echoes->is_bridged && has_bridge_written_since_frame(echoes, note.topic);
    append(echoes, note);
}

/* `now` may come from a coarser clock than the note's time, and so be a little behind it. */
static nanos age_of(const struct note *note, nanos now)
{
    return later(now - note->at, 0);
}

/* How long after the note an equal update may be its echo. */
static nanos window_of(const struct note *note, bool is_newest, enum origin origin,
                       const struct room_rule *rule)
{
    if (note->is_answer && !is_newest) {
        /* To stop answers from circling, it is enough that the bridge's own broker drops them. */
        return origin == FROM_REMOTE_BRIDGE ? 0
               : note->kind == NOTE_EVENT   ? EVENT_MARGIN
                                            : 2 * rule->interval + SHORT_MARGIN;
    }
    /* A repeated value may be what keeps the room from expiring. */
    nanos margin = rule->expire ? earlier(LONG_MARGIN, rule->expire / 4) : LONG_MARGIN;
    return 2 * rule->interval + margin;
}

static struct position *position_of(struct echoes *echoes, uint64_t topic, const void *connection)
{
    uint64_t key = checksum((struct bytes){(const char *)&connection, sizeof connection}, topic);
    struct position *position = &echoes->positions[key % LOG_SIZE];
    if (position->key != key) {
        *position = (struct position){.key = key};
    }
    return position;
}

/* The oldest note that the update can be an echo of, or NULL. It will not match again for this
 * bridge. Sets `is_current` if the room shows that payload, and no bridge has written since. */
static const struct note *match_echo(struct echoes *echoes, uint64_t topic,
                                     const struct update *update, enum origin origin, nanos now,
                                     bool *is_current)
{
    const struct room_rule *rule = update->route->block->rule;
    struct position *position = position_of(echoes, topic, update->connection);
    uint64_t payload = hash_of(echoes, update->payload);
    nanos oldest = now - 2 * rule->interval - LONG_MARGIN;
    const struct note *match = NULL;
    bool has_newer = false;
    const struct note *note = note_at(echoes, echoes->newest[topic % LOG_SIZE]);
    for (int i = 0; note && note->at >= oldest && i < MAX_SEARCH;
         i++, note = note_at(echoes, note->previous)) {
        if (note->topic != topic) {
            continue;
        }
        bool is_newest = note->kind == NOTE_FRAME && !has_newer;
        has_newer |= note->kind != NOTE_EVENT;
        if (note->kind != NOTE_UPDATE && note->payload == payload &&
            note->number > position->last[note->kind] &&
            age_of(note, now) < window_of(note, is_newest, origin, rule)) {
            match = note;
            *is_current |= is_newest;
        }
    }
    if (match) {
        position->last[match->kind] = match->number;
    }
    return match;
}

static size_t held_size(const char *topic, const struct update *update)
{
    return sizeof(struct held) + strlen(topic) + update->payload.size;
}

/* Takes NULL. */
static void discard(struct echoes *echoes, struct held *held)
{
    if (held) {
        assert(echoes->held_bytes >= held_size(held->topic, &held->update));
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
    if (origin == FROM_CLIENT) {
        echoes->is_answering = false;
        discard(echoes, held); /* released later, it would undo this newer update */
        return false;
    }
    if (!echoes->is_bridged) {
        start_full_log(echoes);
    }
    bool is_current = false;
    const struct note *match =
        match_echo(echoes, hash_of(echoes, bytes_of(topic)), update, origin, now, &is_current);
    if (match && match->kind == NOTE_EVENT) {
        return true;
    }
    if (match) {
        discard(echoes, held);
        nanos until = now + window_of(match, false, origin, update->route->block->rule);
        /* With no space to hold it, a value that was written here is most likely an echo. */
        if (is_current || hold(echoes, topic, update, match->is_answer, until) ||
            !match->is_answer) {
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
    struct echoes *echoes = calloc(1, sizeof *echoes);
    if (!echoes || !table_init(&echoes->held, offsetof(struct held, topic), seed)) {
        free(echoes);
        return NULL;
    }
    echoes->seed = seed;
    echoes->release = release;
    echoes->context = context;
    return echoes;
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
        free(echoes);
    }
}
