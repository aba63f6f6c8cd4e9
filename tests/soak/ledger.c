#include "soak/ledger.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

/* Names come back, since a cluster remembers each deleted room for an hour. */
#define BRIEF_ROOMS 200

enum kind {
    INFO,
    NOTE,
    LIKE,
    RISK,
    TIP,
    CHAT,
    WATCH,
    PLAIN,
    BRIEF,
    KINDS
};

static const char *live_block(const char *input, const char *fold, const char *field)
{
    return text("plugin_opt_room live/+/%s\nplugin_opt_state_topic live/{1}\n"
                "plugin_opt_fold %s\nplugin_opt_field %s\nplugin_opt_create true\n",
                input, fold, field);
}

const char *ledger_options(void)
{
    return text("plugin_opt_interval 500ms\n"
                "plugin_opt_room plain/+\nplugin_opt_fold last\n"
                "plugin_opt_room brief/+\nplugin_opt_expire 2s\n"
                "plugin_opt_room live/+/info\nplugin_opt_state_topic live/{1}\n"
                "%s%s%s%s%s%splugin_opt_keep %d\n",
                live_block("note/+", "last", "/notes/{2}"), live_block("like", "count", "/likes"),
                live_block("risk", "count", "/risked"), live_block("tip", "sum", "/tips"),
                live_block("watch", "presence", "/viewers"), live_block("chat", "recent", "/chat"),
                LEDGER_KEEP);
}

static void queue(struct wire *wire, const char *topic, const char *payload)
{
    wire_queue(wire, bytes_of(topic), bytes_of(payload), 1, false);
}

/* Texts would pile up over a long run. */
struct line {
    char text[96];
};

__attribute__((format(printf, 1, 2))) static struct line line(const char *format, ...)
{
    struct line line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    return line;
}

void ledger_queue_update(struct ledger *ledger, int node, struct wire *wire)
{
    unsigned number = draw(&ledger->random, LEDGER_ROOMS);
    struct ledger_room *room = &ledger->rooms[number];
    struct ledger_writer *own = &room->by[node];
    long serial = ++ledger->updates;
    struct line topic;
    struct line payload = line("%ld", serial);
    switch (draw(&ledger->random, KINDS)) {
    case INFO: {
        unsigned key = draw(&ledger->random, LEDGER_KEYS);
        own->info[key] = draw(&ledger->random, 4) ? serial : 0;
        topic = line("live/%u/info", number);
        payload = line("{\"info%d_%u\":%s}", node, key, own->info[key] ? payload.text : "null");
        break;
    }
    case NOTE:
        own->note = serial;
        topic = line("live/%u/note/%d", number, node);
        break;
    case LIKE:
        room->likes++;
        topic = line("live/%u/like", number);
        break;
    case RISK:
        room->risked_sent++;
        room->risked_acknowledged++;
        topic = line("live/%u/risk", number);
        break;
    case TIP: {
        unsigned cents = 1 + draw(&ledger->random, 2000);
        room->tip_cents += cents;
        topic = line("live/%u/tip", number);
        payload = line("%u.%02u", cents / 100, cents % 100);
        break;
    }
    case CHAT:
        topic = line("live/%u/chat", number);
        payload = line("{\"node\":%d,\"line\":%ld}", node, ++own->chat_lines);
        break;
    case WATCH:
        own->watching = draw(&ledger->random, 3);
        topic = line("live/%u/watch", number);
        payload = line("%s", own->watching ? "here" : "");
        break;
    case PLAIN:
        ledger->plain[number * NODES + node] = serial;
        topic = line("plain/%u", number * NODES + node);
        break;
    default:
        topic = line("brief/%u", draw(&ledger->random, BRIEF_ROOMS));
        payload = line("{\"serial\":%ld}", serial);
    }
    queue(wire, topic.text, payload.text);
}

void ledger_queue_risk(struct ledger *ledger, struct wire *wire)
{
    unsigned number = draw(&ledger->random, LEDGER_ROOMS);
    ledger->rooms[number].risked_sent++;
    queue(wire, line("live/%u/risk", number).text, "1");
}

void ledger_disconnect(struct ledger *ledger, int node)
{
    for (int number = 0; number < LEDGER_ROOMS; number++) {
        ledger->rooms[number].by[node].watching = false;
    }
}
