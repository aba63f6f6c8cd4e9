#include "fold/collect.h"

struct node collect_find(const struct state *state, struct field field)
{
    struct node member = field_find(state, field, NULL);
    node_find_own_value(&member, &member);
    return member;
}

/* Returns the stamp that clears what the member holds, if that is not of the fold's kind. */
static stamp find_member(const struct collect_input *input, struct collection *collection)
{
    struct node *member = &collection->member;
    *member = field_find(input->state, input->field, &collection->floor);
    /* A member that has a value or shares already is added to where it is, as 0.1.0 does. */
    struct node own;
    collection->is_own_value =
        input->nests ? !member->entry.value_at && !member->kind : node_find_own_value(member, &own);
    if (collection->is_own_value) {
        node_find(member, OWN_VALUE_KEY, member);
    }
    collection->floor =
        later(collection->floor, later(member->entry.cleared, member->entry.object_at + 1));

    stamp cleared = 0;
    if (member->kind && member->kind != input->fold->collects) {
        cleared = input->state->header.newest + 1;
    } else if (node_is_object(member)) {
        /* All brokers that meet this object pick one stamp, and so spare each other's shares. */
        cleared = member->entry.object_at + 1;
    }
    if (cleared) {
        *member = (struct node){0};
    }
    return cleared;
}

void collect_put_change(const struct collect_input *input, struct collection *collection,
                        struct buffer *out)
{
    stamp newest = collection->newest = input->header.newest;
    struct entry holder = {.cleared = find_member(input, collection), .has_children = true};
    buffer_rewind(collection->out, 0);
    buffer_rewind(collection->scratch, 0);
    collection->trim_before = 0;
    input->fold->collect(collection);
    holder.cleared = later(holder.cleared, collection->trim_before);

    holder.key = field_open(out, input->field, input->header, newest);
    if (collection->is_own_value) {
        struct entry parent = {.key = holder.key, .object_at = newest, .has_children = true};
        change_put_entry(out, newest, &parent);
        holder.key = OWN_VALUE_KEY;
    }
    change_put_entry(out, newest, &holder);
    buffer_put(out, buffer_bytes(collection->out));
    for (int open = 1 + collection->is_own_value; open > 0; open--) {
        change_put_end(out);
    }
    field_close(out, input->field);
    out->failed |= collection->out->failed || collection->scratch->failed;
}
