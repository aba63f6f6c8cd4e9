/* How fast `roomstate replay` gets through a capture. */
#include "bench/bench.h"
#include "bench/payloads.h"
#include "bench/report.h"
#include "support/child.h"
#include "support/scratch.h"
#include "support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define ROOMS 1000
#define RATE 10000 /* messages a second, so that one in ten leads to a frame */

static void write_capture(const char *path, unsigned messages)
{
    FILE *file = fopen(path, "w");
    require(file, "cannot write %s: %m", path);
    struct buffer payload = {0};
    for (unsigned i = 0; i < messages; i++) {
        buffer_rewind(&payload, 0);
        payload_some_readings(&payload, (struct update){.number = i, .turn = i / ROOMS});
        fprintf(file, "%u.%09u 0 ", 1799000000 + i / RATE, i % RATE * (1000000000 / RATE));
        for (size_t at = 0; at < payload.size; at++) {
            unsigned char byte = (unsigned char)payload.data[at];
            putc("0123456789abcdef"[byte >> 4], file);
            putc("0123456789abcdef"[byte & 15], file);
        }
        fprintf(file, " room/%u\n", i % ROOMS);
    }
    buffer_free(&payload);
    require(fclose(file) == 0, "cannot write %s: %m", path);
}

static double cpu_seconds_of_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void replay(const char *name, const void *unused)
{
    (void)unused;
    unsigned messages = scaled(1000000);
    const char *folder = scratch_folder();
    file_write(text("%s/rules", folder), "room room/+\n");
    write_capture(text("%s/capture", folder), messages);
    double rates[RUNS_MOST];
    for (int run = 0; run < runs; run++) {
        double before = cpu_seconds_of_children();
        const char *summary;
        int status = child_run(
            WORDS("sh", "-c", "\"$ROOMSTATE\" replay $0/rules <$0/capture >$0/frames", folder),
            &summary);
        rates[run] = messages / (cpu_seconds_of_children() - before);
        require(status == 0 && text_count(summary, text("in: %u messages", messages)) &&
                    text_count(summary, "refused: 0\n") &&
                    file_count(text("%s/frames", folder), " room/0 {") >= messages / RATE,
                "replay went wrong:\n%s", summary);
    }
    report((struct row){name,
                        "roomstate replay on one core: varying keys, 1,000 rooms",
                        "1/s",
                        percentile(rates, (size_t)runs, 0.5),
                        0,
                        {.least = 500000}});
}

void measure_replay(void)
{
    measure("replay", replay, NULL);
}
