/* Keeps docs/configuration.md in step with the table of options. Runs from the repository's root.
 */
#include "base/buffer.h"
#include "config/options.h"
#include "unit/config_assert.h"

#include <stdio.h>

static const char *const headings[] = {
    [OWNER_BLOCK] = "## Block options",
    [OWNER_ROOM] = "## Room options",
    [OWNER_PLUGIN] = "## Global options",
};

static int read_page(void **page)
{
    FILE *file = fopen("docs/configuration.md", "r");
    if (!file) {
        return -1;
    }
    char *text = NULL;
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, '\0', file);
    fclose(file);
    *page = text;
    return size > 0 ? 0 : -1;
}

static int free_page(void **page)
{
    free(*page);
    return 0;
}

/* A row is: | `NAME VALUES` | default | meaning | */
static const struct option *check_row(const char *row, const char *heading)
{
    const char *name = row + strlen("| `");
    const struct option *option = option_named((struct bytes){name, strcspn(name, " `")});
    if (!option) {
        fail_msg("no such option: %s", row);
        abort();
    }
    assert_string_equal(heading, headings[option->owner]);
    struct text expected = {0};
    for (size_t i = 0; option_word(option, i); i++) {
        text_add(&expected, "%s%s", i ? "\\|" : " ", option_word(option, i));
    }
    if (option->off && !option_word(option, 0)) {
        text_add(&expected, "\\|%s", option->off);
    }
    text_add(&expected, "` | ");
    if (option->built_in) {
        text_add(&expected, "`%s` |", option->built_in);
    }
    assert_says(row, expected.data);
    assert_int_equal(strstr(row, "Repeatable") != NULL, option->repeatable);
    return option;
}

static void each_option_has_one_true_row(void **page)
{
    char *copy = strdup(*page);
    int rows[OPTION_COUNT] = {0};
    const char *heading = "";
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "## ", 3) == 0) {
            heading = line;
        } else if (strncmp(line, "| `", 3) == 0 && strstr(heading, " options")) {
            rows[check_row(line, heading) - options]++;
        }
    }
    free(copy);
    for (size_t id = 0; id < OPTION_COUNT; id++) {
        if (rows[id] != 1) {
            fail_msg("%s has %d rows", options[id].name, rows[id]);
        }
    }
}

static void the_example_is_accepted(void **page)
{
    static const char prefix[] = "\nplugin_opt_";
    struct buffer text = {0};
    const char *end = strstr(*page, "\n## ");
    for (const char *at = *page; (at = strstr(at, prefix)) && at < end;) {
        at += strlen(prefix);
        buffer_printf(&text, "%.*s\n", (int)strcspn(at, "\n"), at);
    }
    struct config *config = config_accepted(text.data ? text.data : "");
    assert_true(config->block_count > 1);
    config_free(config);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_option_has_one_true_row),
        cmocka_unit_test(the_example_is_accepted),
    };
    return cmocka_run_group_tests(tests, read_page, free_page);
}
