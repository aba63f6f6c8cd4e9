#include "room/recorder.h"

void recorder_list_unsaved(struct recorder *recorder, struct room *room)
{
    if (room->unsaved) {
        return;
    }
    room->unsaved = true;
    room->next_unsaved = NULL;
    if (recorder->unsaved_count++) {
        recorder->last_unsaved->next_unsaved = room;
    } else {
        recorder->first_unsaved = room;
    }
    recorder->last_unsaved = room;
}

void recorder_unlist_first(struct recorder *recorder)
{
    recorder->first_unsaved->unsaved = false;
    recorder->first_unsaved = recorder->first_unsaved->next_unsaved;
    recorder->unsaved_count--;
}

static bool begin_record(struct recorder *recorder, struct room *room, unsigned kind)
{
    if (recorder->is_on) {
        recorder_list_unsaved(recorder, room);
        buffer_put_byte(&recorder->records, kind);
        buffer_put_sized(&recorder->records, room_topic(room));
    }
    return recorder->is_on;
}

static void put_time(const struct recorder *recorder, const struct room *room, struct buffer *out)
{
    buffer_put_u64(out,
                   room->last_update ? (uint64_t)(room->last_update + recorder->clock_offset) : 0);
}

void recorder_put_status(const struct recorder *recorder, const struct room *room,
                         struct buffer *out)
{
    buffer_put_varint(out, room->output.seq);
    buffer_put_varint(out, (uint64_t)room->unshared_since);
    buffer_put_byte(out, STATUS_HAS_TIME | (room->output.unsent ? STATUS_UNSENT : 0));
    put_time(recorder, room, out);
}

void record_change(struct recorder *recorder, struct room *room, struct bytes change, bool is_own)
{
    unsigned kind = is_own ? RECORD_OWN_CHANGE : RECORD_OTHER_CHANGE;
    if (begin_record(recorder, room, kind | RECORD_HAS_TIME)) {
        buffer_put_sized(&recorder->records, change);
        put_time(recorder, room, &recorder->records);
    }
}

void record_state(struct recorder *recorder, struct room *room, struct bytes state)
{
    if (begin_record(recorder, room, RECORD_STATE)) {
        recorder_put_status(recorder, room, &recorder->records);
        buffer_put_sized(&recorder->records, state);
    }
}

void record_status(struct recorder *recorder, struct room *room)
{
    if (begin_record(recorder, room, RECORD_STATUS)) {
        recorder_put_status(recorder, room, &recorder->records);
    }
}

void record_failure(struct recorder *recorder, struct room *room)
{
    if (recorder->is_on) {
        recorder_list_unsaved(recorder, room);
        recorder->records.failed = true;
    }
}
