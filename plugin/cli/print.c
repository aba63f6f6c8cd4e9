#include "cli/print.h"

#include "config/text.h"
#include "json/string.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* The errno of the first failed write to standard output. */
static int output_error;

static void note_error(void)
{
    if (!output_error && ferror(stdout)) {
        output_error = errno ? errno : EIO;
    }
}

static void put_text(FILE *file, struct bytes text)
{
    if (text.size && text_is_printable(text)) {
        fwrite(text.data, 1, text.size, file);
        return;
    }
    for (size_t at = 0; at < text.size;) {
        const char *start = text.data + at;
        unsigned char lead = (unsigned char)*start;
        size_t size = lead < 0x80 ? 1 : utf8_sequence_size(start, text.data + text.size);
        if (size && text_is_printable((struct bytes){start, size})) {
            fwrite(start, 1, size, file);
            at += size;
        } else {
            fprintf(file, "\\x%02x", lead);
            at++;
        }
    }
}

void print_message(struct bytes topic, struct bytes payload)
{
    put_text(stdout, topic);
    putchar(' ');
    put_text(stdout, payload);
    putchar('\n');
    note_error();
}

bool print_has_failed(void)
{
    return output_error != 0;
}

bool print_finish(void)
{
    fflush(stdout);
    note_error();
    /* A reader that has had enough, as `head` does, needs no message. */
    return !output_error || (output_error != EPIPE &&
                             complain("cannot write the output: %s", strerror(output_error)));
}

bool complain(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputs("roomstate: ", stderr);
    put_text(stderr, bytes_of(line));
    fputc('\n', stderr);
    return false;
}

void print_warning(void *unused, enum severity severity, const char *line)
{
    (void)unused;
    if (severity == SEVERITY_WARNING) {
        complain("%s", line);
    }
}
