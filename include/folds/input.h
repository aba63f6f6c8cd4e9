/* What a fold works from, and the pieces that folds share. The broker's thread. */
#pragma once

#include "base/problem.h"
#include "config/config.h"
#include "config/template.h"
#include "folds/fold.h"
#include "state/parts.h"

/* A place in a state: keys, each written with buffer_put_sized. None for the whole state. */
struct field {
    struct bytes keys;
    size_t depth;
};

/* Everything is borrowed for the one call. */
struct fold_input {
    const struct block *block;
    struct bytes payload;
    struct bytes contributions; /* at least one, oldest first */
    struct change_header header;
    const struct tree *tree; /* up to date at its top, and at the field for folds that collect */
    struct field field;
    bool is_own_value; /* the field ends in `_value`, to which a collecting fold was redirected */
    uint64_t writer;
    stamp took_over;  /* when the writer took over its lineage (state/parts.h), or 0 */
    bool has_peers;   /* other brokers write here too */
    size_t headcount; /* for a fold that follows clients: ours, this update included */
    size_t max_state;

    struct buffer *change; /* has its header; the fold appends the top entry */
    struct buffer *scratch;
    struct problem *cause;
    size_t needs_space; /* the fold may ask for this much of max_state beyond its budget */
    bool replaces_part; /* the fold adds a part but drops another */
};

/* Has the block's fold write a whole change into `input->change`. False, with a cause, if it
 * refuses or memory runs out. */
bool fold_write_change(struct fold_input *input);

struct contribution {
    stamp at;
    struct bytes value;
};

#define CONTRIBUTION_OVERHEAD (sizeof(stamp) + VARINT_MAX)

/* Into room for the value and the overhead. Returns the end. */
static inline char *contribution_write(char *to, stamp at, struct bytes value)
{
    uint64_t number = htole64((uint64_t)at);
    return varint_write_sized((char *)memcpy(to, &number, sizeof number) + sizeof number, value);
}

static inline struct contribution contribution_read(struct reader *in)
{
    stamp at = (stamp)read_u64(in);
    return (struct contribution){at, read_sized(in)};
}

/* Whether the field has the capture of a `#`, so that one topic's member can hold another's. */
static inline bool block_nests(const struct block *block)
{
    return block->field && template_has_rest(block->field);
}

/* The field's node, or NULL. `floor`, if given, gets the stamp that parts there count from. */
const struct node *field_find(const struct tree *tree, struct field field, stamp *floor);

/* Writes the entries above the field, and returns the field's own key. A write `creates` the
 * objects above it; a deletion does not. */
struct bytes field_open(const struct fold_input *input, bool creates);
void field_close(const struct fold_input *input);

struct part {
    struct part_id id;
    struct bytes value;
    stamp written;
    stamp took_over;
};

/* A change to the field's parts is written with these three. `node` is the field's, or NULL.
 * `member` may give a `cleared`, which drops older parts, and a value. Whatever is there and is not
 * of the block's kind goes in any case. */
void field_open_parts(const struct fold_input *input, const struct node *node, struct entry member);
void field_put_part(const struct fold_input *input, struct part part);
void field_close_parts(const struct fold_input *input);

/* For merge and last: an empty update, a JSON patch with the options of state/json.h, and bytes
 * as the whole state. */
bool fold_deletion(struct fold_input *input);
bool fold_patch(struct fold_input *input, unsigned options);
void fold_bytes(const struct fold_input *input, bool over_an_object);

/* Appends the payload as one compact JSON value. Other text is put in quotes, or refused if it
 * `must_be_json`. */
bool fold_put_value(const struct fold_input *input, bool must_be_json, struct buffer *out);
