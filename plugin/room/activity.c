#include "room/activity.h"

#include <assert.h>

/* A room's word, from the lowest bit: two bits a second of updates, newest first; the same for
 * frames; the low 24 bits of the newest second. */
#define DIGIT_BITS 2
#define KIND_BITS (DIGIT_BITS * ACTIVITY_SECONDS)
#define KIND_MASK ((UINT64_C(1) << KIND_BITS) - 1)
#define SECOND_SHIFT (2 * KIND_BITS)
#define SECOND_MASK ((UINT32_C(1) << (64 - SECOND_SHIFT)) - 1)

/* A window, the present second, and one more for a ranking that runs into the next. */
#define TALLY_SECONDS (ACTIVITY_SECONDS + 2)
/* So that deleting many rooms at once does free memory. */
#define MOST_ORPHANS_MADE 1000

struct tally {
    struct table_entry entry;
    struct room *room; /* NULL once that is freed */
    uint32_t first_second;
    uint32_t kept_until; /* it is counted in `reached` for windows that end by then */
    uint32_t second;
    uint32_t counts[TALLY_SECONDS][2]; /* by age, from `second` back, and by kind */
    char topic[];
};

bool activity_start(struct activity *activity, uint64_t secret)
{
    return activity->is_on = table_init(&activity->tallies, offsetof(struct tally, topic), secret);
}

static void delete_tally(void *tallies, struct table_entry *entry)
{
    table_delete(tallies, entry);
}

void activity_fini(struct activity *activity)
{
    struct table *tallies = &activity->tallies;
    for (size_t cursor = 0; table_step(tallies, &cursor, delete_tally, tallies);) {
    }
    table_fini(tallies);
}

/* Moves the rows of an array that is indexed by age so many seconds on. */
static void age_rows(void *rows, size_t row_size, size_t count, uint32_t seconds)
{
    size_t fresh = row_size * (seconds < count ? seconds : count);
    memmove((char *)rows + fresh, rows, row_size * count - fresh);
    memset(rows, 0, fresh);
}

static inline void set_time(struct activity *activity, nanos now)
{
    if (now >= activity->second_ends) {
        uint32_t second = (uint32_t)(now / SECOND);
        age_rows(activity->reached, sizeof *activity->reached, ACTIVITY_SECONDS,
                 second - activity->second);
        activity->second = second;
        activity->second_ends = ((nanos)second + 1) * SECOND;
    }
}

static inline void age_tally(struct tally *tally, uint32_t second)
{
    if (tally->second != second) {
        age_rows(tally->counts, sizeof *tally->counts, TALLY_SECONDS, second - tally->second);
        tally->second = second;
    }
}

static uint64_t aged_word(uint64_t word, uint32_t second)
{
    uint32_t age = (second - (uint32_t)(word >> SECOND_SHIFT)) & SECOND_MASK;
    unsigned shift = DIGIT_BITS * (age < ACTIVITY_SECONDS ? age : ACTIVITY_SECONDS);
    uint64_t kept = KIND_MASK >> shift;
    return (word & (kept | kept << KIND_BITS)) << shift | (uint64_t)second << SECOND_SHIFT;
}

static unsigned shift_of(unsigned age, unsigned kind)
{
    return kind * KIND_BITS + age * DIGIT_BITS;
}

static unsigned digit_of(uint64_t word, unsigned age, unsigned kind)
{
    return word >> shift_of(age, kind) & MOST_IN_A_WORD;
}

/* Whether a room with these counts is among the first to reach its count in some open window. If
 * so it is counted there, and must have a tally until that window has been ranked. */
static bool takes_a_place(struct activity *activity, uint64_t word)
{
    bool takes = false;
    for (unsigned age = 0, count = 0; age < ACTIVITY_SECONDS; age++) {
        count += digit_of(word, age, ACTIVITY_UPDATE);
        if (activity->reached[age][count] < BUSIEST_COUNT && count) {
            activity->reached[age][count]++;
            takes = true;
        }
    }
    return takes;
}

static void attach(struct tally *tally, struct room *room)
{
    tally->room = room;
    room->activity.tally = tally;
    room->has_tally = true;
}

static void give_tally(struct activity *activity, struct room *room)
{
    struct tally *tally = table_add(&activity->tallies, room_topic(room));
    if (!tally) {
        return;
    }
    tally->first_second = tally->second = activity->second;
    tally->kept_until = activity->second + ACTIVITY_SECONDS;
    for (unsigned age = 0; age < ACTIVITY_SECONDS; age++) {
        for (unsigned kind = 0; kind < 2; kind++) {
            tally->counts[age][kind] = digit_of(room->activity.word, age, kind);
        }
    }
    attach(tally, room);
}

/* A room that was deleted and is made again goes on with its tally. */
static void adopt_orphan(struct activity *activity, struct room *room)
{
    struct tally *tally = (struct tally *)table_find(&activity->tallies, room_topic(room));
    if (tally) {
        assert(!tally->room);
        activity->orphan_count--;
        attach(tally, room);
    }
}

void activity_prefetch(const struct room *room)
{
    if (room->has_tally) {
        __builtin_prefetch(&room->activity.tally->second, 1);
    }
}

void activity_count(struct activity *activity, struct room *room, enum activity_kind kind,
                    nanos now)
{
    if (!activity->is_on) {
        return;
    }
    set_time(activity, now);
    if (!room->has_tally && !room->activity.word && activity->orphan_count) {
        adopt_orphan(activity, room);
    }
    if (!room->has_tally) {
        uint64_t *word = &room->activity.word;
        *word = aged_word(*word, activity->second);
        if (digit_of(*word, 0, kind) < MOST_IN_A_WORD) {
            *word += UINT64_C(1) << shift_of(0, kind);
            if (kind == ACTIVITY_UPDATE && takes_a_place(activity, *word)) {
                give_tally(activity, room);
            }
            return;
        }
        give_tally(activity, room);
    }
    if (room->has_tally) {
        age_tally(room->activity.tally, activity->second);
        room->activity.tally->counts[0][kind]++;
    }
}

void activity_release(struct activity *activity, struct room *room)
{
    /* A topic that only gets events is a new room each time. */
    if (!room->has_tally && activity->orphan_count < MOST_ORPHANS_MADE) {
        room->activity.word = aged_word(room->activity.word, activity->second);
        if (room->activity.word & KIND_MASK) {
            give_tally(activity, room);
        }
    }
    if (room->has_tally) {
        room->activity.tally->room = NULL;
        activity->orphan_count++;
    }
}

static bool ranks_before(const struct busy_room *a, const struct busy_room *b)
{
    return a->updates != b->updates ? a->updates > b->updates
                                    : bytes_compare(a->topic, b->topic) < 0;
}

/* Returns whether it is in the list now. */
static bool enter(struct activity *activity, struct busy_room room)
{
    struct busy_room *list = activity->busiest;
    size_t place = activity->busiest_count;
    while (place > 0 && ranks_before(&room, &list[place - 1])) {
        place--;
    }
    /* A table that grows during a walk may show an entry twice. */
    if (place > 0 && list[place - 1].topic.data == room.topic.data) {
        return true;
    }
    if (place == BUSIEST_COUNT || !room.updates) {
        return false;
    }
    activity->busiest_count += activity->busiest_count < BUSIEST_COUNT;
    memmove(&list[place + 1], &list[place], (activity->busiest_count - 1 - place) * sizeof *list);
    list[place] = room;
    return true;
}

static void drop_if_unneeded(struct activity *activity, struct tally *tally)
{
    uint64_t word = (uint64_t)tally->second << SECOND_SHIFT;
    for (unsigned age = 0; age < ACTIVITY_SECONDS; age++) {
        for (unsigned kind = 0; kind < 2; kind++) {
            if (tally->counts[age][kind] > (tally->room ? MOST_IN_A_WORD : 0)) {
                return;
            }
            word |= (uint64_t)tally->counts[age][kind] << shift_of(age, kind);
        }
    }
    if (takes_a_place(activity, word)) {
        tally->kept_until = activity->second + ACTIVITY_SECONDS;
        return;
    }
    if (tally->room) {
        tally->room->has_tally = false;
        tally->room->activity.word = word;
    } else {
        activity->orphan_count--;
    }
    table_delete(&activity->tallies, &tally->entry);
}

static void rank_tally(void *context, struct table_entry *entry)
{
    struct activity *activity = context;
    struct tally *tally = (struct tally *)entry;
    /* One made since the window ended lacks its oldest second, and was not needed for it. */
    if (tally->first_second >= activity->ranked_until) {
        return;
    }
    age_tally(tally, activity->second);
    struct busy_room room = {.topic = {tally->topic, entry->key_size}};
    uint32_t newest = activity->second - activity->ranked_until + 1;
    for (uint32_t age = newest; age < newest + ACTIVITY_SECONDS && age < TALLY_SECONDS; age++) {
        room.updates += tally->counts[age][ACTIVITY_UPDATE];
        room.frames += tally->counts[age][ACTIVITY_FRAME];
    }
    if (!enter(activity, room) && activity->ranked_until >= tally->kept_until) {
        drop_if_unneeded(activity, tally);
    }
}

bool activity_rank(struct activity *activity, nanos now, size_t buckets)
{
    set_time(activity, now);
    if (activity->cursor == 0) {
        activity->ranked_until = activity->second;
        activity->busiest_count = 0;
    }
    while (table_step(&activity->tallies, &activity->cursor, rank_tally, activity)) {
        if (--buckets == 0) {
            return false;
        }
    }
    activity->cursor = 0;
    return true;
}
