#include "bench/report.h"

#include "bench/meter.h"

#include <stdio.h>

#define LINE "%-32s %-59s %9s %9s %-6s %7s  %-12s %s\n"

static FILE *table;

/* Flushed at once, because each measurement is a process of its own. */
static void put_line(const char *const cell[8])
{
    printf(LINE, cell[0], cell[1], cell[2], cell[3], cell[4], cell[5], cell[6], cell[7]);
    fflush(stdout);
    for (int i = 0; i < 8; i++) {
        fprintf(table, "%s%c", cell[i], i < 7 ? '\t' : '\n');
    }
    require(fflush(table) == 0, "cannot write the results");
}

void report_open(const char *path)
{
    table = fopen(path, "we");
    require(table, "cannot write %s", path);
    put_line((const char *[]){"row", "what", "measured", "against", "unit", "ratio", "target",
                              "result"});
}

struct cell {
    char text[32];
};

static struct cell figure(double number)
{
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.*f", number < 10 ? 3 : number < 1000 ? 1 : 0, number);
    return cell;
}

static struct cell describe(struct target target, const char *unit)
{
    struct cell cell = {""};
    if (target.least > 0 && target.most > 0) {
        snprintf(cell.text, sizeof cell.text, "%g to %g", target.least, target.most);
    } else if (target.least > 0) {
        snprintf(cell.text, sizeof cell.text, ">= %g%s", target.least, unit);
    } else if (target.most > 0) {
        snprintf(cell.text, sizeof cell.text, "<= %g%s", target.most, unit);
    }
    return cell;
}

void report(struct row row)
{
    bool is_ratio = row.base != 0;
    double judged = is_ratio ? row.value / row.base : row.value;
    bool met = judged >= row.target.least && (row.target.most == 0 || judged <= row.target.most);
    struct cell target = describe(row.target, is_ratio ? "x" : "");
    struct cell value = figure(row.value);
    struct cell base = is_ratio ? figure(row.base) : (struct cell){""};
    struct cell ratio = is_ratio ? figure(judged) : (struct cell){""};
    const char *result = met ? "met" : "MISSED";
    put_line((const char *[]){row.name, row.what, value.text, base.text, row.unit, ratio.text,
                              target.text, target.text[0] ? result : ""});
}

void report_failure(const char *name)
{
    put_line((const char *[]){name, "could not be measured", "", "", "", "", "", "FAILED"});
}
