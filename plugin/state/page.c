#include "state/page.h"

#include "base/memory.h"
#include "json/string.h"

#include <assert.h>

/* Two bits for each of the three stamps, then two flags. */
enum node_tag {
    STAMP_ABSENT = 0,
    STAMP_REPEATED = 1,
    STAMP_WRITTEN = 2,
    NODE_CHILDREN = 64,
    NODE_OWN_VALUE = 128,
};

/* The u16 before a run of children holds its size, and above that the node's kind. */
enum {
    KIND_SHIFT = 12
};
static_assert(PAGE_BYTES < 1 << KIND_SHIFT, "a run's size must leave bits for the kind");

#define HOT __attribute__((always_inline)) static inline

/* Pages hold only what was validated, so reading them checks no bounds. */
HOT size_t take_varint(const char **at)
{
    size_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        size_t byte = (unsigned char)*(*at)++;
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
}

HOT struct bytes take_bytes(const char **at, size_t size)
{
    *at += size;
    return (struct bytes){*at - size, size};
}

HOT stamp take_stamp(const char **at, stamp *last, unsigned bits)
{
    if (bits & STAMP_WRITTEN) {
        memcpy(last, take_bytes(at, sizeof *last).data, sizeof *last);
    }
    return bits & (STAMP_WRITTEN | STAMP_REPEATED) ? *last : 0;
}

__attribute__((always_inline)) inline bool run_read(struct run_reader *reader, struct node *node)
{
    const char *at = reader->at;
    if (at == reader->end) {
        return false;
    }
    struct entry *entry = &node->entry;
    unsigned tag = (unsigned char)*at++;
    size_t key_size = take_varint(&at);
    node->key_has_escapes = key_size & 1;
    entry->key = take_bytes(&at, key_size >> 1);
    entry->cleared = take_stamp(&at, &reader->last, tag);
    entry->value_at = take_stamp(&at, &reader->last, tag >> 2);
    entry->object_at = take_stamp(&at, &reader->last, tag >> 4);
    size_t value_size = entry->value_at ? take_varint(&at) : 0;
    entry->value = take_bytes(&at, value_size);
    entry->has_children = tag & NODE_CHILDREN;
    entry->is_own_value = tag & NODE_OWN_VALUE;
    uint16_t children = 0;
    if (entry->has_children) {
        memcpy(&children, take_bytes(&at, sizeof children).data, sizeof children);
    }
    node->kind = children >> KIND_SHIFT;
    node->children = take_bytes(&at, children % (1U << KIND_SHIFT));
    reader->at = at;
    return true;
}

HOT unsigned put_stamp(char **to, stamp *last, stamp at)
{
    if (!at || at == *last) {
        return at ? STAMP_REPEATED : STAMP_ABSENT;
    }
    *last = at;
    *to = mempcpy(*to, &at, sizeof at);
    return STAMP_WRITTEN;
}

static char *write_children_size(char *to, size_t size, enum share_kind kind)
{
    assert(size <= PAGE_BYTES);
    uint16_t both = (uint16_t)(size | kind << KIND_SHIFT);
    return mempcpy(to, &both, sizeof both);
}

__attribute__((always_inline)) inline void run_put(struct run_writer *writer,
                                                   const struct node *node)
{
    const struct entry *entry = &node->entry;
    struct buffer *out = writer->out;
    if (!buffer_reserve(out, 64 + entry->key.size + entry->value.size + node->children.size)) {
        return;
    }
    char *start = out->data + out->size;
    char *to = varint_write(start + 1, entry->key.size << 1 | node->key_has_escapes);
    to = bytes_copy(to, entry->key);
    unsigned tag = put_stamp(&to, &writer->last, entry->cleared);
    tag |= put_stamp(&to, &writer->last, entry->value_at) << 2;
    tag |= put_stamp(&to, &writer->last, entry->object_at) << 4;
    tag |= entry->is_own_value && entry->value_at ? NODE_OWN_VALUE : 0;
    if (entry->value_at) {
        to = varint_write_sized(to, entry->value);
    }
    if (entry->has_children) {
        tag |= NODE_CHILDREN;
        to = bytes_copy(write_children_size(to, node->children.size, node->kind), node->children);
    }
    *start = (char)tag;
    out->size = (size_t)(to - out->data);
    writer->newest_kind = share_kind_of(entry->key);
}

void run_end_children(struct buffer *out, size_t tag_at, size_t run_at, enum share_kind kind)
{
    if (out->failed) {
        return;
    }
    if (out->size > run_at) {
        write_children_size(out->data + run_at - sizeof(uint16_t), out->size - run_at, kind);
    } else {
        out->data[tag_at] &= (char)~NODE_CHILDREN;
        out->size -= sizeof(uint16_t);
    }
}

/* Its size as JSON, with what shares make counted at its budget. `below` is of its children. */
static size_t node_size(const struct node *node, const struct summary *below)
{
    if (node->kind) {
        return share_budget(node->kind);
    }
    if (!node->entry.object_at) {
        return node->entry.value.size;
    }
    if (below->has_own_value && !below->has_other_members) {
        return below->size - strlen("\"_value\":,");
    }
    return below->size ? below->size + 1 : strlen("{}");
}

bool node_is_own_value(const struct node *node)
{
    if (!node->kind || !bytes_equal(node->entry.key, OWN_VALUE_KEY)) {
        return node->entry.is_own_value && bytes_equal(node->entry.key, OWN_VALUE_KEY);
    }
    struct bytes run = node->children;
    while (run_link_count(run)) {
        run = page_run(run_link(run, run_link_count(run) - 1));
    }
    struct node newest = {0};
    for (struct run_reader reader = run_open(run); run_read(&reader, &newest);) {
    }
    return newest.entry.is_own_value;
}

static const struct summary NOTHING = {.oldest = STAMP_LIMIT, .oldest_tombstone = STAMP_LIMIT};

/* Adds the figures that cover every depth. */
static void add_deep(struct summary *sum, const struct summary *part)
{
    sum->oldest = earlier(sum->oldest, part->oldest);
    sum->oldest_tombstone = earlier(sum->oldest_tombstone, part->oldest_tombstone);
    sum->nodes += part->nodes;
    sum->tombstones += part->tombstones;
    sum->list_bytes += part->list_bytes;
    sum->kinds |= part->kinds;
    sum->has_links |= part->has_links;
}

HOT void add_stamp(struct summary *sum, stamp at)
{
    sum->oldest = at && at < sum->oldest ? at : sum->oldest;
}

HOT void add_member(struct summary *sum, const struct node *node)
{
    const struct entry *entry = &node->entry;
    struct summary below = NOTHING;
    add_stamp(sum, entry->cleared);
    add_stamp(sum, entry->object_at);
    if (entry->has_children) {
        below = run_summary(node->children);
        add_deep(sum, &below);
    } else if (!entry->value_at && !entry->object_at) {
        sum->tombstones++;
        sum->oldest_tombstone = earlier(sum->oldest_tombstone, entry->cleared);
    }
    if (node_shows(node)) {
        size_t key = node->key_has_escapes ? json_string_size(entry->key) : entry->key.size + 2;
        sum->size += (uint32_t)(key + strlen(":,") + node_size(node, &below));
        sum->list_bytes += node->kind == SHARE_ITEM ? (uint32_t)entry->value.size : 0;
        bool is_own_value = node_is_own_value(node);
        sum->has_own_value |= is_own_value;
        sum->has_other_members |= !is_own_value;
    }
}

struct summary run_summary(struct bytes run)
{
    struct summary sum = NOTHING;
    for (size_t i = 0; i < run_link_count(run); i++) {
        const struct summary *part = &run_link(run, i)->summary;
        add_deep(&sum, part);
        sum.size += part->size;
        sum.shares += part->shares;
        sum.newest_kind = part->newest_kind;
        sum.has_links = true;
        sum.has_own_value |= part->has_own_value;
        sum.has_other_members |= part->has_other_members;
    }
    struct run_reader reader = run_open(run_link_count(run) ? bytes_of("") : run);
    for (struct node node; run_read(&reader, &node); sum.nodes++) {
        add_stamp(&sum, node.entry.value_at);
        sum.newest_kind = (uint8_t)share_kind_of(node.entry.key);
        if (sum.newest_kind) {
            sum.shares++;
            sum.kinds |= (uint8_t)(1U << sum.newest_kind);
            if (sum.newest_kind == SHARE_ITEM) {
                sum.list_bytes += (uint32_t)item_of(node.entry.value).size + 1;
            }
        } else {
            add_member(&sum, &node);
        }
    }
    return sum;
}

static void for_each_link(struct bytes run, void (*visit)(struct page *page))
{
    for (size_t i = 0; i < run_link_count(run); i++) {
        visit(run_link(run, i));
    }
    struct run_reader reader = run_open(run_link_count(run) ? bytes_of("") : run);
    for (struct node node; run_read(&reader, &node);) {
        if (node.entry.has_children) {
            for_each_link(node.children, visit);
        }
    }
}

static void retain(struct page *page)
{
    page->references++;
}

struct page *page_new(struct bytes run)
{
    struct page *page = memory_alloc(sizeof *page + run.size);
    if (page) {
        *page = (struct page){run_summary(run), 1, (uint32_t)run.size};
        memcpy(page->run, run.data, run.size);
        if (page->summary.has_links) {
            for_each_link(run, retain);
        }
    }
    return page;
}

void page_release(struct page *page)
{
    if (page && --page->references == 0) {
        if (page->summary.has_links) {
            for_each_link(page_run(page), page_release);
        }
        memory_free(page);
    }
}

struct bytes page_first_key(const struct page *page)
{
    while (run_link_count(page_run(page))) {
        page = run_link(page_run(page), 0);
    }
    const char *at = page->run + 1;
    size_t size = take_varint(&at) >> 1;
    return (struct bytes){at, size};
}
