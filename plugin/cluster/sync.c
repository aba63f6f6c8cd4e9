#include "cluster/sync.h"

#include "redis/messages.h"

#include <assert.h>
#include <stdio.h>

#define COMPLAINT_PERIOD (10 * SECOND)
/* A tag holds the command in its lowest four bits, and the session above them. */
#define SESSION_TAG(sync) ((int)((sync)->session & 0xffffff) << 4)

static void log_state(struct sync *sync, const char *state, const char *detail, const char *advice)
{
    char line[sizeof sync->logged_state];
    snprintf(line, sizeof line, "Redis is %s%s%s", state, detail, advice);
    if (strcmp(line, sync->logged_state) != 0) {
        memcpy(sync->logged_state, line, sizeof line);
        log_printf(sync->rooms->log, sync_is_live(sync) ? SEVERITY_NOTICE : SEVERITY_WARNING, "%s",
                   line);
    }
}

void sync_enter(struct sync *sync, enum phase phase)
{
    assert(phase == PHASE_WAITING || phase > sync->phase);
    sync->phase = phase;
    sync->since = sync->rooms->clock.now;
    if (phase == PHASE_WAITING) {
        sync->session++;
    } else if (phase == PHASE_LOCATING) {
        sync->is_loaded = false;
    } else if (phase == PHASE_FULL) {
        log_state(sync, "out of reach: ", sync->address,
                  ": it is out of memory (OOM); raise its maxmemory");
    } else if (phase == PHASE_LIVE) {
        sync->live_count++;
        log_state(sync, "in reach at ", sync->address, "");
    }
    if (phase >= PHASE_FULL) {
        /* Not before the replay: a snapshot can be newer than what a failover kept of the Stream.
         */
        sync->is_loaded = true;
        sync->paused_until = 0;
    }
}

void sync_restart(struct sync *sync, const char *cause, nanos delay)
{
    sync_enter(sync, PHASE_WAITING);
    sync->is_loaded = false;
    sync->retry_at = sync->since + delay;
    log_state(sync, "out of step: ", cause, "");
}

bool sync_check_memory(struct sync *sync, bool had_memory)
{
    if (!had_memory) {
        sync_restart(sync, "this broker ran out of memory", SECOND);
    }
    return had_memory;
}

bool sync_check_reply(struct sync *sync, bool makes_sense)
{
    if (!makes_sense) {
        sync_restart(sync, "it gave a reply that makes no sense", SECOND);
    }
    return makes_sense;
}

void sync_complain(struct sync *sync, const char *what, enum wire_result result)
{
    struct rooms *rooms = sync->rooms;
    nanos *last = &sync->complained_at[result];
    if (!*last || rooms->clock.now - *last >= COMPLAINT_PERIOD) {
        *last = rooms->clock.now;
        log_printf(rooms->log, SEVERITY_WARNING, "skipped %s in Redis: %s", what,
                   result == WIRE_DAMAGED ? "it is damaged"
                                          : "its format is unknown, perhaps from a newer version");
    }
}

void sync_send(struct sync *sync, int command, bool blocks, struct buffer words)
{
    struct message *message = message_new(blocks ? LINK_BLOCKING_COMMAND : LINK_COMMAND,
                                          SESSION_TAG(sync) | command, sync->number);
    if (sync->phase == PHASE_WAITING || !sync_check_memory(sync, message && !words.failed)) {
        message_free(message);
        buffer_free(&words);
        return;
    }
    message->body = words;
    *(sync->first_command ? &sync->last_command->next : &sync->first_command) = message;
    sync->last_command = message;
}

struct message *sync_take_command(struct sync *sync)
{
    struct message *command = sync->first_command;
    if (command) {
        sync->first_command = command->next;
        command->next = NULL;
    }
    return command;
}

int sync_receive(struct sync *sync, const struct message *message)
{
    if (message->kind == LINK_REPLY) {
        return (message->tag & ~15) == SESSION_TAG(sync) ? message->tag & 15 : -1;
    }
    char text[400];
    const struct buffer *body = &message->body;
    snprintf(text, sizeof text, "%.*s", (int)body->size, body->size ? body->data : "");
    if (message->kind == LINK_NOTICE) {
        log_printf(sync->rooms->log, SEVERITY_WARNING, "%s", text);
        return -1;
    }
    sync_enter(sync, PHASE_WAITING);
    if (message->kind == LINK_UP) {
        sync->number = message->number;
        sync->is_cluster_mode = message->tag;
        sync->retry_at = 0;
        snprintf(sync->address, sizeof sync->address, "%.255s", text);
    } else {
        sync->number = 0;
        sync->paused_until = 0;
        log_state(sync, "out of reach: ", text, "");
    }
    return -1;
}
