#include "state/cursor.h"

#include <assert.h>

static void enter(struct cursor *cursor, struct bytes run)
{
    if (run_link_count(run)) {
        assert(cursor->depth < MAX_PAGE_LEVELS);
        cursor->levels[cursor->depth++] = (struct cursor_level){run, 0};
    } else {
        cursor->nodes = run_open(run);
    }
}

void cursor_open(struct cursor *cursor, struct bytes run)
{
    cursor->nodes = (struct run_reader){0};
    cursor->depth = 0;
    enter(cursor, run.size ? run : bytes_of(""));
}

const struct page *cursor_page(struct cursor *cursor)
{
    for (; cursor->nodes.at == cursor->nodes.end && cursor->depth; cursor->depth--) {
        const struct cursor_level *level = &cursor->levels[cursor->depth - 1];
        if (level->next < run_link_count(level->links)) {
            return run_link(level->links, level->next);
        }
    }
    return NULL;
}

void cursor_skip_page(struct cursor *cursor)
{
    cursor->levels[cursor->depth - 1].next++;
}

void cursor_enter_page(struct cursor *cursor)
{
    struct cursor_level *level = &cursor->levels[cursor->depth - 1];
    enter(cursor, page_run(run_link(level->links, level->next++)));
}

__attribute__((always_inline)) inline bool
cursor_next_in(struct cursor *cursor, bool (*wanted)(const struct summary *summary),
               struct node *node)
{
    for (const struct page *page; (page = cursor_page(cursor));) {
        (!wanted || wanted(&page->summary) ? cursor_enter_page : cursor_skip_page)(cursor);
    }
    return run_read(&cursor->nodes, node);
}

bool cursor_next(struct cursor *cursor, struct node *node)
{
    return cursor_next_in(cursor, NULL, node);
}

static bool has_shares(const struct summary *summary)
{
    return summary->shares;
}

bool cursor_next_share(struct cursor *cursor, enum share_kind kind, struct node *share)
{
    while (cursor_next_in(cursor, has_shares, share)) {
        if (share_kind_of(share->entry.key) == kind) {
            return true;
        }
    }
    return false;
}

void cursor_open_at(struct cursor *cursor, struct bytes run, struct bytes key)
{
    cursor_open(cursor, run);
    while (key.size && cursor_page(cursor)) {
        struct cursor_level *level = &cursor->levels[cursor->depth - 1];
        for (size_t end = run_link_count(level->links); end - level->next > 1;) {
            size_t middle = (level->next + end) / 2;
            bool is_before = bytes_compare(key, page_first_key(run_link(level->links, middle))) < 0;
            *(is_before ? &end : &level->next) = middle;
        }
        cursor_enter_page(cursor);
    }
    struct node node;
    for (struct run_reader ahead = cursor->nodes;
         run_read(&ahead, &node) && bytes_compare(node.entry.key, key) < 0;) {
        cursor->nodes = ahead;
    }
}

bool node_find(const struct node *parent, struct bytes key, struct node *child)
{
    struct cursor cursor;
    cursor_open_at(&cursor, parent->children, key);
    if (cursor_next(&cursor, child) && bytes_equal(child->entry.key, key)) {
        return true;
    }
    *child = (struct node){0};
    return false;
}

bool node_find_own_value(const struct node *node, struct node *own)
{
    struct node child;
    bool found =
        node_is_object(node) && node_find(node, OWN_VALUE_KEY, &child) && node_is_own_value(&child);
    *own = found ? child : *own;
    return found;
}

bool node_find_share(const struct node *node, enum share_kind kind, struct author author,
                     struct node *own)
{
    bool found = false;
    struct cursor cursor;
    cursor_open(&cursor, node->children);
    for (struct node share; cursor_next_share(&cursor, kind, &share);) {
        uint64_t run_id = share_id_of(share.entry.key).run_id;
        if (run_id == author.run_id ||
            (author.took_over && share.entry.cleared == author.took_over &&
             node_id_of(run_id) == node_id_of(author.run_id))) {
            *own = share;
            found = true;
        }
    }
    return found;
}
