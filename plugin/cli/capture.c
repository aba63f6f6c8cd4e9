#include "cli/capture.h"

#include "cli/print.h"
#include "config/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* The year 2096, which leaves stamps room for the longest `expire`. */
#define LATEST_SECOND INT64_C(4000000000)

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Each of these reads a field and the space after it, and returns the next field or NULL. */
static char *read_time(char *at, nanos *time)
{
    const char *start = at;
    int64_t seconds = 0;
    for (; is_digit(*at) && seconds <= LATEST_SECOND; at++) {
        seconds = seconds * 10 + (*at - '0');
    }
    if (at == start || seconds > LATEST_SECOND) {
        return NULL;
    }
    *time = seconds * SECOND;
    if (*at == '.') {
        for (nanos unit = SECOND / 10; is_digit(*++at); unit /= 10) {
            *time += (*at - '0') * unit;
        }
    }
    return *at == ' ' ? at + 1 : NULL;
}

static char *read_flag(char *at, bool *flag)
{
    *flag = at[0] == '1';
    return (at[0] == '0' || at[0] == '1') && at[1] == ' ' ? at + 2 : NULL;
}

/* The digit's value plus 1, or 0. A table, as a branch on each digit would be mispredicted. */
static unsigned hex_digit(char character)
{
    static const unsigned char VALUES[256] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, //
        ['A'] = 11, 12, 13, 14, 15, 16,              //
        ['a'] = 11, 12, 13, 14, 15, 16,
    };
    return VALUES[(unsigned char)character];
}

/* Decodes in place. */
static char *read_payload(char *at, struct bytes *payload)
{
    char *start = at;
    char *end = at;
    for (; hex_digit(at[0]) && hex_digit(at[1]); at += 2) {
        *end++ = (char)((hex_digit(at[0]) - 1) << 4 | (hex_digit(at[1]) - 1));
    }
    *payload = bytes_between(start, end);
    return *at == ' ' ? at + 1 : NULL;
}

/* `end` points at a NUL. Returns what is wrong, or NULL. */
static const char *parse(char *at, const char *end, struct captured *message)
{
    if (memchr(at, '\0', (size_t)(end - at))) {
        return "it holds a NUL byte; a capture is UTF-8, not UTF-16";
    }
    if (!(at = read_time(at, &message->time))) {
        return "it starts with no time in seconds; capture with mosquitto_sub -F '%U %r %x %t'";
    }
    if (!(at = read_flag(at, &message->retained))) {
        return "the time is not followed by a retain flag, 0 or 1, and a payload";
    }
    if (!(at = read_payload(at, &message->payload))) {
        return "the payload is not pairs of hexadecimal digits, followed by a topic";
    }
    message->topic = at;
    struct bytes topic = bytes_between(at, end);
    if (topic.size == 0 || topic.size > UINT16_MAX || !text_is_printable(topic) ||
        strpbrk(at, "+#")) {
        return "the topic is not 1 to 65,535 bytes of UTF-8 without +, # and control characters";
    }
    return NULL;
}

bool capture_next(struct capture *capture, struct captured *message)
{
    for (ssize_t size; (size = getline(&capture->line, &capture->capacity, capture->file)) > 0;) {
        char *start = capture->line;
        char *end = start + size;
        while (end > start && (end[-1] == '\n' || end[-1] == '\r')) {
            *--end = '\0';
        }
        /* On any line, as captures are joined with cat. */
        if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
            start += strlen(BYTE_ORDER_MARK);
        }
        start += strspn(start, " \t");
        message->line = ++capture->line_count;
        if (start == end) {
            continue;
        }
        const char *mistake = parse(start, end, message);
        if (!mistake) {
            return true;
        }
        capture->has_mistake = true;
        complain("stdin:%" PRIu64 ": bad line: %s", message->line, mistake);
    }
    if (!feof(capture->file)) {
        capture->has_mistake = true;
        complain("cannot read standard input: %s", strerror(errno));
    }
    return false;
}

void capture_fini(struct capture *capture)
{
    free(capture->line);
}

void capture_report_refusal(const struct captured *message, const char *cause)
{
    complain("stdin:%" PRIu64 ": refused %.256s: %s", message->line, message->topic, cause);
}
