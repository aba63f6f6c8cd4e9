/* Any bytes give messages that MQTT could carry, and that read the same when written out again. */
#include "base/buffer.h"
#include "cli/capture.h"
#include "cli/print.h"
#include "config/text.h"

#include <assert.h>
#include <inttypes.h>

/* Takes the place of print.c, so that complaints are counted and not shown. */
static size_t complaints;

bool complain(const char *format, ...)
{
    (void)format;
    complaints++;
    return false;
}

static void check_round_trip(const struct captured *message)
{
    struct buffer line = {0};
    buffer_printf(&line, "%" PRId64 ".%09" PRId64 " %d ", message->time / SECOND,
                  message->time % SECOND, message->retained);
    for (size_t i = 0; i < message->payload.size; i++) {
        buffer_printf(&line, "%02x", (unsigned char)message->payload.data[i]);
    }
    buffer_printf(&line, " %s\n", message->topic);
    struct capture capture = {.file = fmemopen(line.data, line.size, "r")};
    struct captured again;
    assert(capture_next(&capture, &again));
    assert(again.time == message->time && again.retained == message->retained);
    assert(bytes_equal(again.payload, message->payload));
    assert(strcmp(again.topic, message->topic) == 0);
    fclose(capture.file);
    capture_fini(&capture);
    buffer_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    complaints = 0;
    struct capture capture = {.file = fmemopen((void *)data, size, "r")};
    for (struct captured message; capture_next(&capture, &message);) {
        assert(message.time >= 0 && *message.topic && !strpbrk(message.topic, "+#"));
        assert(text_is_printable(bytes_of(message.topic)));
        check_round_trip(&message);
    }
    assert(capture.has_mistake == (complaints > 0));
    fclose(capture.file);
    capture_fini(&capture);
    return 0;
}
