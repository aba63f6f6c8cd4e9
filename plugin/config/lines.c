#include "config/lines.h"

#include "config/text.h"

#include <stdlib.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PREFIX "plugin_opt_"

/* A line ends with LF, CRLF or CR. */
static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/* Up to the first NUL. */
static unsigned count_lines(const char *text)
{
    unsigned count = 1;
    for (; *text; text++) {
        count += ends_line(text);
    }
    return count;
}

static void add_line(struct config_lines *lines, char *name, const char *file, unsigned number)
{
    if (strncmp(name, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
        name += strlen(BYTE_ORDER_MARK);
    }
    while (text_space_at(name)) {
        name += text_space_at(name);
    }
    if (!*name || *name == '#') {
        return;
    }
    if (strncasecmp(name, PREFIX, strlen(PREFIX)) == 0) {
        name += strlen(PREFIX);
    }
    char *end = name;
    while (*end && !text_space_at(end)) {
        end++;
    }
    lines->items[lines->count++] =
        (struct config_line){name, end + text_space_at(end), file, number};
    *end = '\0';
}

static bool split(struct config_lines *lines, const char *file, struct bytes text,
                  struct problem *problem)
{
    if (text.size > MAX_RULES_SIZE) {
        return problem_set(problem, "%s: larger than the %zuK that a rules file may have", file,
                           MAX_RULES_SIZE >> 10);
    }
    lines->text = calloc(text.size + 1, 1);
    if (!lines->text) {
        return problem_no_memory(problem);
    }
    bytes_copy(lines->text, text);
    unsigned count = count_lines(lines->text);
    if (strlen(lines->text) < text.size) {
        return problem_set(problem,
                           "%s:%u: has a NUL byte, so it is UTF-16 or no text; save it as UTF-8",
                           file, count);
    }
    lines->items = calloc(count, sizeof *lines->items);
    if (!lines->items) {
        return problem_no_memory(problem);
    }
    char *start = lines->text;
    for (unsigned number = 1; number <= count; number++) {
        char *end = start;
        while (*end && !ends_line(end)) {
            end++;
        }
        *end = '\0';
        add_line(lines, start, file, number);
        start = end + 1;
    }
    return true;
}

bool config_lines_split(struct config_lines *lines, const char *file, struct bytes text,
                        struct problem *problem)
{
    *lines = (struct config_lines){0};
    if (!split(lines, file, text, problem)) {
        config_lines_free(lines);
        return false;
    }
    return true;
}

void config_lines_free(struct config_lines *lines)
{
    free(lines->items);
    free(lines->text);
    *lines = (struct config_lines){0};
}
