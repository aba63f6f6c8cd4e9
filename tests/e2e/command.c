#include "e2e/command.h"

#include <stdlib.h>
#include <string.h>

const char *command_program(void)
{
    const char *build = getenv("BUILD");
    return text("%s/roomstate", build ? build : "build");
}

const char *file_with(const char *contents)
{
    const char *path = text("%s/file", scratch_folder());
    file_write(path, contents);
    return path;
}

struct outcome command_run(const char *input, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    const char *arguments = text_from(format, list);
    va_end(list);
    const char *in = file_with(input);
    /* A sanitizer's own exit status would pass for that of a mistake. */
    const char *script = text("export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99\n"
                              "exec <%s >%s.out 2>%s.err\n%s %s",
                              in, in, in, command_program(), arguments);
    struct outcome outcome = {.status = child_run(WORDS("sh", "-c", script), NULL)};
    outcome.out = file_read(text("%s.out", in), NULL);
    outcome.err = file_read(text("%s.err", in), NULL);
    require(outcome.status <= 2, "roomstate %s ended with %d:\n%s", arguments, outcome.status,
            outcome.err);
    return outcome;
}

const char *command_output(struct outcome outcome)
{
    require(outcome.status == 0, "the command ended with %d:\n%s", outcome.status, outcome.err);
    return outcome.out;
}

void command_fails_with(struct outcome outcome, const char *piece)
{
    assert_contains(outcome.err, piece);
    assert_int_equal(outcome.status, 1);
    assert_int_equal(text_count(outcome.err, "\n"), 1);
    assert_string_equal(outcome.out, "");
}

const char *captured(double seconds, bool retained, const char *topic, const char *payload)
{
    const char *hex = "";
    for (; *payload; payload++) {
        hex = text("%s%02x", hex, (unsigned char)*payload);
    }
    long micros = (long)(seconds * 1e6 + 0.5);
    return text("%ld.%06ld000 %d %s %s\n", 1799000000 + micros / 1000000, micros % 1000000,
                retained, hex, topic);
}
