/* Parts: contributions that add up to one member, where a value would overwrite. Each broker
 * writes parts of its own, so brokers never conflict. A count is one running total per broker, a
 * list one part per item.
 *
 *   key = 0xFF, big-endian u64 stamp of creation, big-endian u64 writer, kind
 *
 * The member shows what the kind of its newest part makes of its value and parts.
 *
 * A writer is one run of a broker, and its upper half names the lineage of runs that it belongs
 * to. A part's `cleared` says when its writer took over that lineage: the part then stands for all
 * of the lineage that were created before. The broker's thread.
 */
#pragma once

#include "state/tree.h"

#define PART_KEY_SIZE 18

struct render;

struct part_kind {
    unsigned char id; /* stored: never reuse one */
    /* What it counts as in max_state, however it grows, so that it cannot crowd others out. */
    size_t budget;
    bool is_one_per_writer; /* so that it can be taken over */
    bool (*is_valid)(struct bytes value);
    /* Whatever is older than `floor` has been cleared. */
    void (*render)(struct render *render, const struct node *node, stamp floor);
};

struct part_id {
    stamp created;
    uint64_t writer;
    const struct part_kind *kind;
};

static inline uint64_t lineage_of(uint64_t writer)
{
    return writer & ~(uint64_t)UINT32_MAX;
}

static inline uint64_t writer_in_lineage(uint64_t writer, uint64_t lineage)
{
    return lineage_of(lineage) | (writer & UINT32_MAX);
}

/* From the table of folds. NULL for an unknown id. */
const struct part_kind *part_kind_of(unsigned id);

static inline bool key_is_part(struct bytes key)
{
    return key.size && key.data[0] == '\xff';
}

struct bytes part_key(struct part_id id, char key[PART_KEY_SIZE]);
struct part_id part_id_of(struct bytes key);
bool part_is_valid(const struct entry *entry);

/* NULL if the node has no parts. */
const struct part_kind *node_kind(const struct node *node);

/* The parts of one kind, oldest first; `part` is NULL to start. NULL at the end. */
const struct node *node_next_part(const struct node *node, const struct part_kind *kind,
                                  const struct node *part);

/* The newest part of this kind that the writer made, or took over at `took_over`. Or NULL. */
const struct node *node_own_part(const struct node *node, const struct part_kind *kind,
                                 uint64_t writer, stamp took_over);

/* Whether the part is among those that the writer takes over at that time. */
bool part_falls_to(const struct node *part, uint64_t writer, stamp took_over);

/* For join.c, when a part is new or has a new `cleared`: drops the parts that it stands for.
 * False, having dropped it instead, if another stands for it. All are counted in `node`. */
bool node_settle_takeovers(struct node *node, struct node *part);
