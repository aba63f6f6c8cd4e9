#include "unit/core_script.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

struct core *core;
static size_t frames_seen;

int script_end(void **state)
{
    (void)state;
    core_free(core);
    core = NULL;
    return memory_used() == 0 ? 0 : -1;
}

void start(const char *options)
{
    core_free(core);
    core = core_new(options);
    frames_seen = 0;
}

void run_until_ms(nanos milliseconds)
{
    core_run_until(core, milliseconds * MILLISECOND);
}

struct bytes quoted(const char *format, ...)
{
    static char texts[8][8192];
    static size_t turn;
    char *text = texts[turn++ % COUNT_OF(texts)];
    va_list arguments;
    va_start(arguments, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started above
    int size = vsnprintf(text, sizeof *texts, format, arguments);
    va_end(arguments);
    assert_in_range(size, 0, sizeof *texts - 1);
    for (char *at = text; (at = strchr(at, '\''));) {
        *at = '"';
    }
    return (struct bytes){text, (size_t)size};
}

void expect_accepted(struct publish publish, const char *file, int line)
{
    if (!core_publish(core, publish)) {
        fail_msg("%s:%d: %.*s was refused: %s", file, line, (int)publish.payload.size,
                 publish.payload.data, core->cause.text);
    }
}

void expect_refused(const char *cause, struct publish publish, const char *file, int line)
{
    bool is_accepted = core_publish(core, publish);
    if (is_accepted || !strstr(core->cause.text, cause)) {
        fail_msg("%s:%d: %.*s was not refused with \"%s\": %s", file, line,
                 (int)publish.payload.size, publish.payload.data, cause,
                 is_accepted ? "it was accepted" : core->cause.text);
    }
}

const char *new_frames(void)
{
    static struct buffer lines;
    buffer_rewind(&lines, 0);
    buffer_printf(&lines, "%s", "");
    for (; frames_seen < core->frame_count; frames_seen++) {
        const struct sent_frame *frame = &core->frames[frames_seen];
        buffer_printf(&lines, "%.15g %s #%" PRIu64 " %s\n", (double)frame->at / MILLISECOND,
                      frame->topic, frame->seq, frame->payload);
    }
    return lines.data;
}
