/* How a state lies in memory: flat, sorted by key, and in pages that never change.
 *
 *   run    = nodes                      siblings, in key order; or
 *            0, pointers to pages       the same in a B-tree, when they exceed a page
 *   node   = tag, varint key size, key, u64 stamps, [sized value], [u16 size of run, run]
 *
 * A small state is one page of about the size of its JSON. A write makes new copies of the pages
 * that it touches and shares the rest, so it costs little in a large state, a copy of a state costs
 * nothing, and a write that fails or is refused leaves no trace. This form is never stored.
 * The broker's thread.
 */
#pragma once

#include "state/share.h"

#define PAGE_BYTES 1536
#define PAGE_LINKS 24
/* Each level takes at least a dozen times the nodes of the one below. */
#define MAX_PAGE_LEVELS 12

/* A member or a share. It borrows from its page. */
struct node {
    struct entry entry;
    struct bytes children; /* a run */
    enum share_kind kind;  /* of its newest share */
    bool key_has_escapes;
};

/* Of a run, so that whole pages can be measured or skipped unread. */
struct summary {
    stamp oldest;           /* this and the next are STAMP_LIMIT if there is none */
    stamp oldest_tombstone; /* a tombstone is a node that holds only a deletion */
    uint32_t size;          /* of the members as JSON, each with its key and a comma */
    uint32_t shares;        /* among the siblings; the other counts cover every depth */
    uint32_t nodes;
    uint32_t tombstones;
    uint32_t list_bytes; /* of the items as JSON */
    uint8_t kinds;       /* a bit for each kind of share */
    uint8_t newest_kind;
    bool has_links : 1;
    bool has_own_value : 1; /* among the siblings, as is the next */
    bool has_other_members : 1;
};

struct page {
    struct summary summary;
    uint32_t references;
    uint32_t size;
    char run[];
};

/* Copies a run, and takes a reference to each page that it points to. NULL without memory. */
struct page *page_new(struct bytes run);

/* Takes NULL. */
void page_release(struct page *page);

static inline struct bytes page_run(const struct page *page)
{
    return (struct bytes){page->run, page->size};
}

struct bytes page_first_key(const struct page *page);

/* 0 for a run of nodes. */
static inline size_t run_link_count(struct bytes run)
{
    return run.size && run.data[0] == 0 ? run.size / sizeof(struct page *) : 0;
}

static inline struct page *run_link(struct bytes run, size_t index)
{
    struct page *page;
    // cppcheck-suppress pointerSize ; the pointer itself is what is stored
    memcpy(&page, run.data + 1 + index * sizeof(struct page *), sizeof(struct page *));
    return page;
}

struct summary run_summary(struct bytes run);

/* Where the next node of a run is read or written. A stamp that repeats the one before it takes no
 * space, hence `last`. */
struct run_reader {
    const char *at;
    const char *end;
    stamp last;
};

struct run_writer {
    struct buffer *out;
    stamp last;
    enum share_kind newest_kind;
};

static inline struct run_reader run_open(struct bytes run)
{
    return (struct run_reader){run.data, run.data + run.size, 0};
}

/* For a run of nodes. False at its end. */
bool run_read(struct run_reader *reader, struct node *node);

/* With `entry.has_children` but no `children`, the caller appends the run, and then calls
 * run_end_children with the place where it began. */
void run_put(struct run_writer *writer, const struct node *node);
void run_end_children(struct buffer *out, size_t tag_at, size_t run_at, enum share_kind kind);

static inline bool node_is_object(const struct node *node)
{
    return node->entry.object_at && !node->kind;
}

/* Whether it is in the state's JSON. */
static inline bool node_shows(const struct node *node)
{
    return node->entry.value.size || node->entry.object_at || node->kind;
}

/* Whether it is its parent's own value (state/change.h). */
bool node_is_own_value(const struct node *node);
