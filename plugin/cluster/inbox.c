#include "cluster/inbox.h"

#include "cluster/commands.h"

#include <assert.h>

#define LEAST_SCAN 8
#define MOST_SCAN 1024
#define SCAN_BYTES (1 << 20)

struct stream_entry {
    struct stream_id id;
    struct stream_id previous;
    bool has_previous;
    uint64_t previous_clock;
    struct bytes batch;
    struct bytes wins;
};

void inbox_take(struct inbox *inbox, struct message *reply)
{
    message_free(inbox->reply);
    inbox->reply = reply;
    inbox->strings = reader_of(reply ? buffer_bytes(&reply->body) : bytes_of(""));
    inbox->cursor = read_sized(&inbox->strings);
    inbox->items.left = 0;
}

/* The Stream's first entry is always in the snapshots already, or is an empty marker. */
void inbox_begin_scan(struct inbox *inbox, struct reader reply)
{
    sync_check_reply(inbox->sync, stream_id_parse(read_sized(&reply), &inbox->position));
    inbox->position_clock = 0;
    inbox->scan_count = LEAST_SCAN;
    command_scan(inbox->sync, bytes_of("0"), LEAST_SCAN);
}

bool inbox_scan_on(struct inbox *inbox)
{
    if (bytes_equal(inbox->cursor, bytes_of("0"))) {
        return false;
    }
    /* Rooms may be tiny or huge, so a page's length follows the size of the last. */
    if (inbox->reply->body.size > SCAN_BYTES) {
        inbox->scan_count /= inbox->scan_count > LEAST_SCAN ? 2 : 1;
    } else if (inbox->scan_count < MOST_SCAN) {
        inbox->scan_count *= 2;
    }
    command_scan(inbox->sync, inbox->cursor, inbox->scan_count);
    inbox_take(inbox, NULL);
    return true;
}

void inbox_begin_reading(struct inbox *inbox)
{
    inbox->read_until = inbox->position;
    inbox->progress_at = inbox->sync->rooms->clock.now;
    inbox_read_on(inbox);
}

void inbox_read_on(struct inbox *inbox)
{
    inbox_take(inbox, NULL);
    command_read(inbox->sync, inbox->read_until);
}

/* The link flattens replies, so an entry ends where an id stands in place of a field's name. */
static bool read_entry(struct reader *strings, struct stream_entry *entry)
{
    bool has_id = stream_id_parse(read_sized(strings), &entry->id);
    for (struct reader ahead = *strings; ahead.left; *strings = ahead) {
        struct bytes name = read_sized(&ahead);
        if (stream_id_parse(name, &(struct stream_id){0})) {
            break;
        }
        struct bytes value = read_sized(&ahead);
        if (bytes_equal(name, bytes_of("prev"))) {
            entry->has_previous = stream_id_parse(value, &entry->previous);
        } else if (bytes_equal(name, bytes_of("prev_clock"))) {
            wire_parse_number(value, &entry->previous_clock);
        } else if (bytes_equal(name, bytes_of("batch"))) {
            entry->batch = value;
        } else if (bytes_equal(name, bytes_of("wins"))) {
            entry->wins = value;
        }
    }
    return has_id;
}

bool inbox_open_entry(struct inbox *inbox)
{
    assert(!inbox->items.left);
    struct sync *sync = inbox->sync;
    struct hlc *clock = &sync->rooms->clock;
    struct stream_entry entry = {0};
    struct reader items = {0};
    inbox->progress_at = clock->now;
    if (!sync_check_reply(sync, read_entry(&inbox->strings, &entry))) {
        return false;
    }
    inbox->read_until = entry.id;
    bool is_marker = entry.has_previous && !entry.batch.data;
    enum wire_result result =
        is_marker ? WIRE_OK : wire_read_batch(entry.batch, &inbox->batch, &items);
    bool is_sound = result == WIRE_OK && entry.has_previous;
    /* After a failover Redis can hand out the same ids again, but not with the same clocks. */
    bool follows = entry.has_previous && !stream_id_compare(entry.previous, inbox->position) &&
                   (!inbox->position_clock || inbox->position_clock == entry.previous_clock);
    if (!is_sound) {
        sync_complain(sync, "an entry", result == WIRE_OK ? WIRE_DAMAGED : result);
    } else if (!follows && (stream_id_compare(inbox->position, inbox->gap_from) ||
                            stream_id_compare(entry.id, inbox->gap_to))) {
        /* Once only: a gap that is still there after reloading will not heal. */
        inbox->gap_from = inbox->position;
        inbox->gap_to = entry.id;
        sync_restart(sync, "it lacks entries that this broker needs; reading all rooms again", 0);
        return false;
    }
    if (is_sound || follows) {
        inbox->position = entry.id;
        inbox->position_clock = 0;
    }
    if (!is_sound || is_marker) {
        return false;
    }
    inbox->position_clock = (uint64_t)(inbox->batch.clock / MICROSECOND);
    inbox->items = items;
    inbox->wins = reader_of(entry.wins);
    hlc_observe(clock, inbox->batch.clock);
    inbox->lag = hlc_read(clock) - inbox->batch.clock;
    return true;
}

bool inbox_read_item(struct inbox *inbox, struct item *item)
{
    inbox->progress_at = inbox->sync->rooms->clock.now;
    if (!wire_read_item(&inbox->items, item)) {
        sync_complain(inbox->sync, "the rest of an entry", WIRE_DAMAGED);
        inbox->items.left = 0;
        return false;
    }
    return item->kind != ITEM_CLAIM || read_byte(&inbox->wins) == '1';
}
