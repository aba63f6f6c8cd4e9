#include "config/pointer.h"

#include "config/template.h"

#include <assert.h>

/* The capacity is not stored: the list grows whenever its count is 0 or a power of two. */
static bool reserve(struct arena *arena, struct pointer_list *list)
{
    if (list->count & (list->count - 1)) {
        return true;
    }
    struct pointer *items = arena_alloc(arena, 2 * list->count + 1, sizeof *items);
    for (size_t i = 0; items && i < list->count; i++) {
        items[i] = list->items[i];
    }
    list->items = items;
    return items != NULL;
}

bool pointer_list_add_field(struct arena *arena, struct pointer_list *list,
                            const struct template *field)
{
    size_t count = field->rest + template_has_rest(field);
    struct pointer_step *steps = arena_alloc(arena, count, sizeof *steps);
    if (!steps || !reserve(arena, list)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const struct level *level = &field->levels[i];
        steps[i] = (struct pointer_step){level->pieces[0].text, level->capture_count > 0};
    }
    list->items[list->count++] = (struct pointer){steps, count};
    return true;
}

const char *pointer_list_parse(struct arena *arena, struct pointer_list *list, const char *written)
{
    struct template *keys = NULL;
    const char *mistake = template_parse(arena, written, SYNTAX_POINTER, NULL, &keys);
    if (mistake || !pointer_list_add_field(arena, list, keys)) {
        return mistake ? mistake : OUT_OF_MEMORY;
    }
    const struct pointer *pointer = &list->items[list->count - 1];
    for (struct pointer_step *step = pointer->steps; step < pointer->steps + pointer->count;
         step++) {
        assert(step->key.size > 0);
        step->is_prefix = step->key.data[step->key.size - 1] == '*';
        step->key.size -= step->is_prefix;
    }
    return NULL;
}
