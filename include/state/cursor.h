/* Walks and searches siblings in key order, across pages: members first, then shares, oldest first.
 * It borrows from the state, as do the nodes that it gives. The broker's thread. */
#pragma once

#include "state/page.h"

struct cursor {
    struct run_reader nodes;
    size_t depth;
    struct cursor_level {
        struct bytes links;
        size_t next;
    } levels[MAX_PAGE_LEVELS];
};

void cursor_open(struct cursor *cursor, struct bytes run);

/* Starts at the first key that is not before this one. */
void cursor_open_at(struct cursor *cursor, struct bytes run, struct bytes key);

/* False at the end. */
bool cursor_next(struct cursor *cursor, struct node *node);

/* The same, but only the shares of one kind. */
bool cursor_next_share(struct cursor *cursor, enum share_kind kind, struct node *share);

/* For a walk that leaves out whole pages. Between two pages, cursor_page gives the one that comes
 * next, for the caller to skip or to enter. Within a page, and at the end, it gives NULL. */
const struct page *cursor_page(struct cursor *cursor);
void cursor_skip_page(struct cursor *cursor);
void cursor_enter_page(struct cursor *cursor);

/* Like cursor_next, but skips the pages whose summary is not `wanted`. */
bool cursor_next_in(struct cursor *cursor, bool (*wanted)(const struct summary *summary),
                    struct node *node);

/* The member that is an object's own value (state/change.h). `own` may be `node`, and is left alone
 * if there is none. */
bool node_find_own_value(const struct node *node, struct node *own);

/* `child` may be `parent`. If there is none, it becomes a blank node. */
bool node_find(const struct node *parent, struct bytes key, struct node *child);

/* The newest share of this kind that the author made, or took over. */
bool node_find_share(const struct node *node, enum share_kind kind, struct author author,
                     struct node *own);
