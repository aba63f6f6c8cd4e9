#include "store/sql.h"

#include <stdarg.h>
#include <stdio.h>

bool sql_fail(sqlite3 *sqlite, struct problem *problem)
{
    int code = sqlite3_errcode(sqlite);
    const char *what =
        code == SQLITE_BUSY || code == SQLITE_LOCKED ? "is locked by another program"
        : code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ? "is damaged"
        : sqlite3_db_readonly(sqlite, "main") == 1 && code != SQLITE_READONLY     ? "cannot be read"
                                                                                  : "cannot write";
    return problem_set(problem, "%s: %s", what, sqlite3_errmsg(sqlite));
}

bool sql_run(sqlite3 *sqlite, const char *format, ...)
{
    char sql[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    return sqlite3_exec(sqlite, sql, NULL, NULL, NULL) == SQLITE_OK;
}

bool sql_numbers(sqlite3 *sqlite, const char *sql, int64_t *numbers, int count,
                 struct problem *problem)
{
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(sqlite, sql, -1, &statement, NULL);
    code = code == SQLITE_OK ? sqlite3_step(statement) : code;
    for (int i = 0; i < count && code == SQLITE_ROW; i++) {
        numbers[i] = sqlite3_column_int64(statement, i);
    }
    bool found = code == SQLITE_ROW ||
                 (code == SQLITE_DONE ? problem_set(problem, "is damaged: a row is missing")
                                      : sql_fail(sqlite, problem));
    sqlite3_finalize(statement);
    return found;
}

int64_t sql_number(sqlite3 *sqlite, const char *sql)
{
    int64_t number = 0;
    struct problem ignored;
    return sql_numbers(sqlite, sql, &number, 1, &ignored) ? number : -1;
}
