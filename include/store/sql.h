/* Runs SQL text on a connection. One thread at a time. */
#pragma once

#include "base/problem.h"

#include <sqlite3.h>
#include <stdint.h>

/* Says what the connection's last error means for the store. Always false. */
bool sql_fail(sqlite3 *sqlite, struct problem *problem);

bool sql_run(sqlite3 *sqlite, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reads the first row. A column that it lacks reads as 0. */
bool sql_numbers(sqlite3 *sqlite, const char *sql, int64_t *numbers, int count,
                 struct problem *problem);

/* -1 on failure. */
int64_t sql_number(sqlite3 *sqlite, const char *sql);
