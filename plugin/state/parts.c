#include "state/parts.h"

enum {
    CREATED_AT = 1,
    WRITER_AT = 9,
    KIND_AT = 17,
};

struct bytes part_key(struct part_id id, char key[PART_KEY_SIZE])
{
    uint64_t numbers[] = {htobe64((uint64_t)id.created), htobe64(id.writer)};
    key[0] = '\xff';
    memcpy(key + CREATED_AT, numbers, sizeof numbers);
    key[KIND_AT] = (char)id.kind->id;
    return (struct bytes){key, PART_KEY_SIZE};
}

struct part_id part_id_of(struct bytes key)
{
    uint64_t created;
    uint64_t writer;
    memcpy(&created, key.data + CREATED_AT, sizeof created);
    memcpy(&writer, key.data + WRITER_AT, sizeof writer);
    return (struct part_id){(stamp)be64toh(created), be64toh(writer),
                            part_kind_of((unsigned char)key.data[KIND_AT])};
}

bool part_is_valid(const struct entry *entry)
{
    if (entry->key.size != PART_KEY_SIZE || entry->object_at || entry->has_children) {
        return false;
    }
    struct part_id id = part_id_of(entry->key);
    return id.kind && id.created > 0 && id.created <= entry->value_at &&
           entry->cleared <= (id.kind->is_one_per_writer ? entry->value_at : 0) &&
           id.kind->is_valid(entry->value);
}

/* A part without a value is the placeholder of a prepared join. */
static bool is_part_of(const struct node *part, const struct part_kind *kind)
{
    return part->value_at && (unsigned char)node_key(part).data[KIND_AT] == kind->id;
}

const struct part_kind *node_kind(const struct node *node)
{
    if (!node->part_count) {
        return NULL;
    }
    const struct node *part = node_last(node);
    while (!part->value_at) {
        part = node_previous(part);
    }
    return part_kind_of((unsigned char)node_key(part).data[KIND_AT]);
}

size_t node_size_of_parts(const struct node *node)
{
    return node_kind(node)->budget;
}

const struct node *node_next_part(const struct node *node, const struct part_kind *kind,
                                  const struct node *part)
{
    part = part ? node_next(part) : node_find_from(node, bytes_of("\xff"));
    while (part && !is_part_of(part, kind)) {
        part = node_next(part);
    }
    return part;
}

static uint64_t writer_of(const struct node *part)
{
    uint64_t writer;
    memcpy(&writer, node_key(part).data + WRITER_AT, sizeof writer);
    return be64toh(writer);
}

const struct node *node_own_part(const struct node *node, const struct part_kind *kind,
                                 uint64_t writer, stamp took_over)
{
    for (const struct node *part = node_last(node); part && !part->label_size;
         part = node_previous(part)) {
        bool is_taken_over = took_over && part->cleared == took_over &&
                             lineage_of(writer_of(part)) == lineage_of(writer);
        if (is_part_of(part, kind) && (writer_of(part) == writer || is_taken_over)) {
            return part;
        }
    }
    return NULL;
}

bool part_falls_to(const struct node *part, uint64_t writer, stamp took_over)
{
    return part->cleared < took_over && lineage_of(writer_of(part)) == lineage_of(writer) &&
           part_id_of(node_key(part)).created < took_over;
}

bool node_settle_takeovers(struct node *node, struct node *part)
{
    const struct part_kind *kind = part_id_of(node_key(part)).kind;
    struct node *previous;
    for (struct node *other = kind->is_one_per_writer ? node_last(node) : NULL;
         other && !other->label_size; other = previous) {
        previous = node_previous(other);
        if (!is_part_of(other, kind)) {
            continue;
        }
        if (part_falls_to(part, writer_of(other), other->cleared)) {
            node_drop_part(node, part);
            return false;
        }
        if (part_falls_to(other, writer_of(part), part->cleared)) {
            node_drop_part(node, other);
        }
    }
    return true;
}
