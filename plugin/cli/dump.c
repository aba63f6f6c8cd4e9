#include "cli/dump.h"

#include "base/clock.h"
#include "cli/print.h"
#include "output/frame.h"
#include "store/restore.h"

#include <stdlib.h>

/* A checkpoint rarely ends in the moment that it takes to copy the journal. */
enum {
    MOST_READS = 20
};

static struct rooms *read_rooms(const char *path, const struct config *config)
{
    struct problem problem;
    enum read_result result = READ_OVERTAKEN;
    for (int reads = 0; result == READ_OVERTAKEN && reads < MOST_READS; reads++) {
        struct rooms *rooms = rooms_create(config, (struct log){print_warning, NULL},
                                           (uint64_t)clock_now(), 1, (struct hlc){.now = SECOND});
        if (!rooms) {
            complain("out of memory");
            return NULL;
        }
        result = store_read(path, rooms, &problem);
        if (result == READ_DONE) {
            return rooms;
        }
        rooms_destroy(rooms);
    }
    complain("store %s %s", path, problem.text);
    return NULL;
}

struct list {
    const struct room **rooms;
    size_t count;
};

static void list_if_served(void *context, struct table_entry *entry)
{
    struct list *list = context;
    const struct room *room = (struct room *)entry;
    if (room->rule && room_exists(room)) {
        list->rooms[list->count++] = room;
    }
}

static int by_topic(const void *left, const void *right)
{
    return strcmp((*(const struct room *const *)left)->topic,
                  (*(const struct room *const *)right)->topic);
}

static bool print_rooms(struct rooms *rooms)
{
    struct list list = {calloc(rooms->table.count + 1, sizeof(struct room *)), 0};
    if (!list.rooms) {
        return complain("out of memory");
    }
    for (size_t cursor = 0; table_step(&rooms->table, &cursor, list_if_served, &list);) {
    }
    qsort(list.rooms, list.count, sizeof(struct room *), by_topic);
    struct frames frames = {.rooms = rooms};
    bool good = true;
    for (size_t i = 0; good && i < list.count && !print_has_failed(); i++) {
        const struct room *room = list.rooms[i];
        good = frame_render(&frames, room, &room->state) || complain("out of memory");
        if (good) {
            print_message(room_topic(room), buffer_bytes(&frames.payload));
        }
    }
    frames_fini(&frames);
    free(list.rooms);
    return good;
}

/* A store holds no rules. These serve just the rooms that match the filter, and hide nothing. */
static struct config *rules_for(const char *filter)
{
    struct config_line lines[] = {
        {.name = "store", .value = "none"},
        {.name = "max_state", .value = "255M"},
        {.name = "pass_level", .value = "none"},
        {.name = "room", .value = filter},
    };
    struct problem unused;
    return config_parse(lines, sizeof lines / sizeof *lines, &unused);
}

bool dump(const char *store_path, const char *filter)
{
    struct config *config = rules_for(filter);
    if (!config) {
        return complain("\"%s\" is no topic filter for rooms, such as room/+ or home/#", filter);
    }
    struct rooms *rooms = read_rooms(store_path, config);
    bool good = rooms && print_rooms(rooms);
    rooms_destroy(rooms);
    config_free(config);
    return good;
}
