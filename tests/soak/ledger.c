#include "soak/ledger.h"

#include <stdarg.h>
#include <stdio.h>

/* Names come back, since a cluster remembers each deleted room for an hour. */
#define BRIEF_ROOMS 200
#define INFO_KEYS 6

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
    struct line topic;
    struct line payload = line("%ld", ++ledger->updates);
    switch (draw(&ledger->random, KINDS)) {
    case INFO: {
        unsigned key = draw(&ledger->random, INFO_KEYS);
        topic = line("live/%u/info", number);
        payload =
            line("{\"info%d_%u\":%s}", node, key, draw(&ledger->random, 4) ? payload.text : "null");
        break;
    }
    case NOTE:
        topic = line("live/%u/note/%d", number, node);
        break;
    case LIKE:
        topic = line("live/%u/like", number);
        break;
    case RISK:
        topic = line("live/%u/risk", number);
        break;
    case TIP: {
        unsigned cents = 1 + draw(&ledger->random, 2000);
        topic = line("live/%u/tip", number);
        payload = line("%u.%02u", cents / 100, cents % 100);
        break;
    }
    case CHAT:
        topic = line("live/%u/chat", number);
        payload =
            line("{\"node\":%d,\"line\":%ld}", node, ++ledger->rooms[number].chat_lines[node]);
        break;
    case WATCH:
        topic = line("live/%u/here", number);
        payload = line("%s", draw(&ledger->random, 3) ? "1" : "");
        break;
    case PLAIN:
        topic = line("plain/%u", number * NODES + node);
        break;
    default:
        /* These expire before the audit, so the model has none. */
        queue(wire, line("brief/%u", draw(&ledger->random, BRIEF_ROOMS)).text,
              line("{\"serial\":%s}", payload.text).text);
        return;
    }
    model_publish(&ledger->model, node, topic.text, payload.text);
    queue(wire, topic.text, payload.text);
}

void ledger_queue_risk(struct ledger *ledger, struct wire *wire)
{
    unsigned number = draw(&ledger->random, LEDGER_ROOMS);
    ledger->rooms[number].in_doubt++;
    queue(wire, line("live/%u/risk", number).text, "1");
}
