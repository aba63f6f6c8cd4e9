/* A merge of two sorted sequences: the state's nodes and the change's entries. It writes new runs
 * to `out`, and moves those that outgrow a page into new pages. Running out of memory sets
 * `out.failed`, which is checked once, at the end. */
#include "state/join.h"

#include "json/string.h"

struct merge {
    struct joiner *joiner;
    struct change_reader change;
    stamp horizon;
    bool drops_tombstones; /* the state has some that are older than the horizon */
};

/* The merge of one node's children. */
struct siblings {
    struct entry next; /* of the change */
    bool has_next;
    stamp floor;           /* what is older than this is deleted */
    stamp object_at;       /* of the parent, which deletes shares up to then */
    bool is_pruned;        /* one of those two has risen, so old nodes may have to go */
    bool has_new_share;    /* which may take over others, or be taken over */
    struct bytes takeover; /* in the pass that looks for that: the whole run */
};

static void read_next(struct merge *merge, struct siblings *siblings)
{
    siblings->has_next = change_read_entry(&merge->change, &siblings->next);
}

static struct bytes written_since(const struct buffer *out, size_t start)
{
    return out->size > start ? (struct bytes){out->data + start, out->size - start} : bytes_of("");
}

static void make_page(struct joiner *joiner, struct bytes run)
{
    struct page *page = !joiner->out.failed && !joiner->piece.failed &&
                                buffer_reserve(&joiner->new_pages, sizeof(struct page *))
                            ? page_new(run)
                            : NULL;
    if (page) {
        buffer_put(&joiner->new_pages, (struct bytes){(char *)&page, sizeof(struct page *)});
    }
    joiner->out.failed |= !page;
    buffer_rewind(&joiner->piece, 0);
}

static void split_links(struct joiner *joiner, struct bytes run)
{
    struct reader links = reader_of((struct bytes){run.data + 1, run.size - 1});
    for (size_t pages = (run_link_count(run) - 1) / PAGE_LINKS + 1; pages > 0; pages--) {
        size_t count = links.left / sizeof(struct page *) / pages;
        buffer_put_byte(&joiner->piece, 0);
        buffer_put(&joiner->piece, read_bytes(&links, count * sizeof(struct page *)));
        make_page(joiner, buffer_bytes(&joiner->piece));
    }
}

/* Into even pieces, but a node that is larger than a page gets one to itself. */
static void split_nodes(struct joiner *joiner, struct bytes run)
{
    size_t even = run.size / (run.size / PAGE_BYTES + 1);
    struct run_writer piece = {.out = &joiner->piece};
    struct run_reader reader = run_open(run);
    struct node node;
    for (const char *start = reader.at; run_read(&reader, &node); start = reader.at) {
        size_t size = joiner->piece.size;
        if (size && (size >= even || (size_t)(reader.at - start) > PAGE_BYTES / 2)) {
            make_page(joiner, buffer_bytes(&joiner->piece));
            piece.last = 0;
        }
        run_put(&piece, &node);
    }
    make_page(joiner, buffer_bytes(&joiner->piece));
}

static bool fits_page(struct bytes run)
{
    return run.size <= PAGE_BYTES && run_link_count(run) <= PAGE_LINKS;
}

static bool is_empty(struct bytes run)
{
    return run.size <= 1;
}

/* Moves the run that begins at `start` into new pages, and rewinds to there. Returns the pointers
 * to those pages, which last until the next page is made. */
static struct bytes move_to_pages(struct joiner *joiner, size_t start)
{
    struct bytes run = joiner->out.failed ? bytes_of("") : written_since(&joiner->out, start);
    size_t first = joiner->new_pages.size;
    if (!fits_page(run)) {
        (run_link_count(run) ? split_links : split_nodes)(joiner, run);
    } else if (!is_empty(run)) {
        make_page(joiner, run);
    }
    joiner->out.size = start;
    return written_since(&joiner->new_pages, first);
}

/* Makes the run at `start` fit its parent: the B-tree gains levels at the top, or loses them. */
static void fit_run(struct joiner *joiner, size_t start)
{
    struct buffer *out = &joiner->out;
    while (!out->failed) {
        struct bytes run = written_since(out, start);
        if (!fits_page(run)) {
            struct bytes links = move_to_pages(joiner, start);
            buffer_put_byte(out, 0);
            buffer_put(out, links);
        } else if (run_link_count(run) == 1 && fits_page(page_run(run_link(run, 0)))) {
            out->size = start;
            buffer_put(out, page_run(run_link(run, 0)));
        } else {
            out->size = is_empty(run) ? start : out->size;
            return;
        }
    }
}

static bool is_taken_over_in(struct bytes run, const struct entry *share)
{
    struct cursor cursor;
    cursor_open(&cursor, run);
    for (struct node other; cursor_next_share(&cursor, share_kind_of(share->key), &other);) {
        struct author author = {share_id_of(other.entry.key).run_id, other.entry.cleared};
        if (share_is_taken_over(share, author)) {
            return true;
        }
    }
    return false;
}

static bool survives(const struct siblings *siblings, const struct entry *share)
{
    return share->value_at >= siblings->floor && share->value_at > siblings->object_at;
}

static void merge_share(struct run_writer *writer, struct siblings *siblings, struct node *share,
                        const struct entry *written)
{
    if (!survives(siblings, &share->entry)) {
        share->entry.cleared = share->entry.value_at = 0;
    }
    if (written && survives(siblings, written)) {
        siblings->has_new_share |=
            share_kind_of(written->key) != SHARE_ITEM &&
            (!share->entry.value_at || written->cleared > share->entry.cleared);
        entry_join(&share->entry, written);
    }
    if (share->entry.value_at &&
        !(siblings->takeover.size && is_taken_over_in(siblings->takeover, &share->entry))) {
        run_put(writer, share);
    }
}

static enum share_kind merge_run(struct merge *merge, struct siblings *siblings, struct bytes run,
                                 const struct bytes *limit);

/* Returns the kind of the newest share. */
static enum share_kind merge_children(struct merge *merge, struct siblings *children,
                                      struct bytes run)
{
    struct buffer *out = &merge->joiner->out;
    size_t start = out->size;
    enum share_kind kind = merge_run(merge, children, run, NULL);
    fit_run(merge->joiner, start);
    if (children->has_new_share && !out->failed) {
        struct buffer merged = {0};
        buffer_put(&merged, written_since(out, start));
        out->size = start;
        out->failed |= merged.failed;
        children->has_new_share = false;
        children->takeover = buffer_bytes(&merged);
        kind = merge_children(merge, children, merged.size ? children->takeover : bytes_of(""));
        buffer_free(&merged);
    }
    return kind;
}

/* `written` is the change's entry for the member, or NULL. Its children are read next. */
static inline void merge_member(struct merge *merge, struct run_writer *writer,
                                const struct siblings *siblings, struct node *member,
                                const struct entry *written)
{
    struct entry *entry = &member->entry;
    stamp was_cleared = entry->cleared;
    stamp was_object_at = entry->object_at;
    if (written) {
        entry_join(entry, written);
    }
    stamp floor = later(siblings->floor, entry->cleared);
    entry->cleared = entry->cleared > siblings->floor ? entry->cleared : 0;
    entry->object_at = entry->object_at >= floor ? entry->object_at : 0;
    if (entry->value_at < floor || entry->value_at <= entry->object_at) {
        entry->value_at = 0;
        entry->value.size = 0;
    }
    bool is_needed = entry->value_at || entry->object_at ||
                     (entry->cleared && (entry->cleared >= merge->horizon || !siblings->floor));
    bool has_written_children = written && written->has_children;
    if (!entry->has_children && !has_written_children) {
        if (is_needed) {
            run_put(writer, member);
        }
        return;
    }

    struct siblings children = {
        .floor = later(floor, 1),
        .object_at = entry->object_at,
        .is_pruned = siblings->is_pruned || entry->cleared > was_cleared ||
                     (member->kind && entry->object_at > was_object_at),
    };
    if (has_written_children) {
        read_next(merge, &children);
    }
    struct bytes run = entry->has_children ? member->children : bytes_of("");
    struct run_writer before = *writer;
    size_t tag_at = writer->out->size;
    entry->has_children = true;
    member->children.size = 0;
    run_put(writer, member);
    size_t run_at = writer->out->size;
    enum share_kind kind = merge_children(merge, &children, run);
    if (is_needed || writer->out->size > run_at) {
        run_end_children(writer->out, tag_at, run_at, kind);
    } else {
        *writer = before;
        writer->out->size = tag_at;
    }
}

static inline void merge_node(struct merge *merge, struct run_writer *writer,
                              struct siblings *siblings, struct node *node, bool is_written)
{
    const struct entry *written = is_written ? &siblings->next : NULL;
    if (key_is_share(node->entry.key)) {
        merge_share(writer, siblings, node, written);
    } else {
        merge_member(merge, writer, siblings, node, written);
    }
    if (is_written) {
        read_next(merge, siblings);
    }
}

static bool has_next_before(const struct siblings *siblings, const struct bytes *limit)
{
    return siblings->has_next && (!limit || bytes_compare(siblings->next.key, *limit) < 0);
}

static enum share_kind merge_nodes(struct merge *merge, struct siblings *siblings, struct bytes run,
                                   const struct bytes *limit)
{
    struct run_writer writer = {.out = &merge->joiner->out};
    struct run_reader reader = run_open(run);
    bool may_change = siblings->is_pruned || siblings->takeover.size || merge->drops_tombstones;
    struct node old;
    for (bool has_old = run_read(&reader, &old); has_old || has_next_before(siblings, limit);) {
        int order = !has_old              ? 1
                    : !siblings->has_next ? -1
                                          : bytes_compare(old.entry.key, siblings->next.key);
        if (order > 0) {
            struct bytes key = siblings->next.key;
            struct node added = {.entry.key = key, .key_has_escapes = json_needs_escapes(key)};
            merge_node(merge, &writer, siblings, &added, true);
            continue;
        }
        if (order == 0 || may_change) {
            merge_node(merge, &writer, siblings, &old, order == 0);
        } else {
            run_put(&writer, &old);
        }
        has_old = run_read(&reader, &old);
    }
    return writer.newest_kind;
}

/* Whether a page changes even though nothing is written to it. */
static bool may_lose_nodes(const struct merge *merge, const struct siblings *siblings,
                           const struct summary *page)
{
    stamp newest_lost = later(siblings->floor, page->shares ? siblings->object_at : 0);
    return (siblings->is_pruned && page->oldest <= newest_lost) ||
           (siblings->takeover.size && page->shares) || page->oldest_tombstone < merge->horizon;
}

/* Merges the entries with keys before `limit`, or all if that is NULL. Appends a run of the same
 * level as `run`, but of any length, and returns the kind of its newest share. */
static enum share_kind merge_run(struct merge *merge, struct siblings *siblings, struct bytes run,
                                 const struct bytes *limit)
{
    size_t count = run_link_count(run);
    if (!count) {
        return merge_nodes(merge, siblings, run, limit);
    }
    struct buffer *out = &merge->joiner->out;
    size_t start = out->size;
    buffer_put_byte(out, 0);
    for (size_t i = 0; i < count; i++) {
        struct page *page = run_link(run, i);
        bool is_bounded = i + 1 < count && siblings->has_next;
        struct bytes next_key = is_bounded ? page_first_key(run_link(run, i + 1)) : bytes_of("");
        const struct bytes *page_limit = is_bounded ? &next_key : limit;
        if (has_next_before(siblings, page_limit) ||
            may_lose_nodes(merge, siblings, &page->summary)) {
            size_t page_start = out->size;
            merge_run(merge, siblings, page_run(page), page_limit);
            buffer_put(out, move_to_pages(merge->joiner, page_start));
        } else {
            buffer_put(out, (struct bytes){(char *)&page, sizeof(struct page *)});
        }
    }
    struct bytes links = out->failed ? bytes_of("") : written_since(out, start);
    count = run_link_count(links);
    return count ? run_link(links, count - 1)->summary.newest_kind : SHARE_NONE;
}

/* A new page lives on only if another one points to it. */
static void release_new_pages(struct joiner *joiner)
{
    for (size_t at = 0; at < joiner->new_pages.size; at += sizeof(struct page *)) {
        struct page *page;
        // cppcheck-suppress pointerSize ; the pointer itself is what is stored
        memcpy(&page, joiner->new_pages.data + at, sizeof(struct page *));
        page_release(page);
    }
    buffer_rewind(&joiner->new_pages, 0);
}

bool state_join(struct joiner *joiner, struct state *state, struct bytes changes, stamp horizon)
{
    struct merge merge = {.joiner = joiner,
                          .horizon = horizon,
                          .drops_tombstones = state_summary(state)->oldest_tombstone < horizon};
    struct siblings above = {0};
    if (changes.size) {
        merge.change = change_open(changes_combine(&joiner->combiner, changes));
        read_next(&merge, &above);
        if (!above.has_next) {
            return false;
        }
    }
    buffer_rewind(&joiner->out, 0);
    struct node top = state_top(state);
    merge_member(&merge, &(struct run_writer){.out = &joiner->out}, &above, &top,
                 above.has_next ? &above.next : NULL);

    bool is_blank = joiner->out.size == 0;
    struct state joined = {NULL, state->header};
    joined.root = is_blank || joiner->out.failed ? NULL : page_new(buffer_bytes(&joiner->out));
    release_new_pages(joiner);
    if (joiner->out.failed || (!is_blank && !joined.root)) {
        return false;
    }
    change_header_join(&joined.header, merge.change.header);
    state_replace(state, joined);
    return true;
}

void joiner_fini(struct joiner *joiner)
{
    combiner_fini(&joiner->combiner);
    buffer_free(&joiner->out);
    buffer_free(&joiner->piece);
    buffer_free(&joiner->new_pages);
}
