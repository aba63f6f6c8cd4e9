/* The entries are joined into a tree of slots, found through one hash table keyed by parent and
 * key. Slots borrow keys and values from the changes, and their memory is reused, so it stays in
 * cache. */
#include "state/combine.h"

#include "base/checksum.h"

/* Enough for a full pending log. More is given back, as max_memory does not count it. */
#define MAX_KEPT_SLOTS_SIZE (4 << 20)

/* Slots refer to each other by index. 0 is the parent of the top, and so also means "none". */
struct slot {
    uint64_t prefix;
    uint32_t parent;
    uint32_t next_in_bucket;
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t change; /* the last one that wrote here */
    struct entry entry;
};

struct combining {
    struct combiner *combiner;
    struct change_reader reader;
    uint32_t *buckets;
    unsigned bucket_shift;
    uint32_t change; /* counted from 1 */
    bool has_repeats;
};

static struct slot *slot_at(const struct combiner *combiner, uint32_t index)
{
    return (struct slot *)(void *)combiner->slots.data + index;
}

/* The first eight bytes, big-endian and padded with zeroes. They decide most comparisons. */
static inline uint64_t prefix_of(struct bytes key)
{
    const unsigned char *data = (const unsigned char *)key.data;
    if (key.size >= 4) {
        size_t rest = key.size < 8 ? key.size - 4 : 4;
        uint32_t first;
        uint32_t last;
        memcpy(&first, data, 4);
        memcpy(&last, data + rest, 4);
        return (uint64_t)be32toh(first) << 32 | (uint64_t)be32toh(last) << (32 - 8 * rest);
    }
    uint64_t prefix = 0;
    for (size_t i = 0; i < key.size; i++) {
        prefix |= (uint64_t)data[i] << (56 - 8 * i);
    }
    return prefix;
}

/* Multiply-shift hashing, with a secret multiplier. */
static inline uint32_t *bucket_of(const struct combining *combining, uint32_t parent,
                                  uint64_t prefix, struct bytes key)
{
    uint64_t secret = combining->combiner->secret | 1;
    uint64_t digest = key.size <= sizeof prefix ? prefix ^ prefix >> 32 : checksum(key, secret);
    return &combining->buckets[(digest + parent * secret) * secret >> combining->bucket_shift];
}

/* Returns the entry's slot, or 0 without memory. */
static inline uint32_t add_entry(struct combining *combining, uint32_t parent,
                                 const struct entry *entry)
{
    struct combiner *combiner = combining->combiner;
    uint64_t prefix = prefix_of(entry->key);
    uint32_t *bucket = bucket_of(combining, parent, prefix, entry->key);
    for (uint32_t *link = bucket; *link; link = &slot_at(combiner, *link)->next_in_bucket) {
        struct slot *slot = slot_at(combiner, *link);
        if (slot->prefix != prefix || slot->parent != parent ||
            slot->entry.key.size != entry->key.size ||
            (entry->key.size > sizeof prefix && !bytes_equal(slot->entry.key, entry->key))) {
            continue;
        }
        if (slot->change != combining->change) {
            slot->change = combining->change;
            entry_join(&slot->entry, entry);
            return *link;
        }
        /* The same change has had this key, and only the last counts. */
        combining->has_repeats = true;
        slot->change = 0;
        *link = slot->next_in_bucket;
        break;
    }
    if (!buffer_reserve(&combiner->slots, sizeof(struct slot))) {
        return 0;
    }
    uint32_t index = (uint32_t)(combiner->slots.size / sizeof(struct slot));
    combiner->slots.size += sizeof(struct slot);
    uint32_t *siblings = &slot_at(combiner, parent)->first_child;
    *slot_at(combiner, index) =
        (struct slot){prefix, parent, *bucket, 0, *siblings, combining->change, *entry};
    return *bucket = *siblings = index;
}

/* Reads the top entry if `parent` is 0, and otherwise all the children of an entry. */
static bool add_entries(struct combining *combining, uint32_t parent)
{
    struct entry entry;
    while (change_read_entry(&combining->reader, &entry)) {
        uint32_t index = add_entry(combining, parent, &entry);
        if (!index || (entry.has_children && !add_entries(combining, index))) {
            return false;
        }
        if (!parent) {
            break;
        }
    }
    return true;
}

struct sorted {
    uint64_t prefix; /* of what follows the bytes that all its siblings start with */
    struct slot *slot;
};

static inline bool is_before(const struct sorted *a, const struct sorted *b)
{
    return a->prefix != b->prefix ? a->prefix < b->prefix
                                  : bytes_compare(a->slot->entry.key, b->slot->entry.key) < 0;
}

/* A merge sort. With qsort, the calls to compare took a third of a flush. */
static void sort(struct sorted *items, size_t count, struct sorted *spare)
{
    size_t half = count / 2;
    if (half == 0) {
        return;
    }
    sort(items, half, spare);
    sort(items + half, count - half, spare);
    if (is_before(&items[half - 1], &items[half])) {
        return;
    }
    const struct sorted *left = memcpy(spare, items, half * sizeof *items);
    const struct sorted *right = items + half;
    for (struct sorted *to = items; to < right; to++) {
        bool takes_right = right < items + count && is_before(right, left);
        *to = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
}

/* Sorted children go on a stack, which has room for every slot twice. */
static void put_slot(struct combiner *combiner, stamp newest, struct slot *slot,
                     struct sorted *stack)
{
    slot->entry.has_children = slot->first_child;
    change_put_entry(&combiner->result, newest, &slot->entry);
    if (!slot->first_child) {
        return;
    }
    struct sorted *first = stack;
    struct bytes common = slot_at(combiner, slot->first_child)->entry.key;
    for (uint32_t i = slot->first_child; i; i = slot_at(combiner, i)->next_sibling) {
        struct slot *child = slot_at(combiner, i);
        struct bytes key = child->entry.key;
        if (key.size < common.size || !bytes_equal(common, (struct bytes){key.data, common.size})) {
            size_t same = 0;
            while (same < key.size && key.data[same] == common.data[same]) {
                same++;
            }
            common.size = same;
        }
        if (child->change) {
            (--first)->slot = child;
        }
    }
    for (struct sorted *child = first; child < stack; child++) {
        struct bytes key = child->slot->entry.key;
        child->prefix = prefix_of((struct bytes){key.data + common.size, key.size - common.size});
    }
    sort(first, (size_t)(stack - first), first - (stack - first));
    for (struct sorted *child = first; child < stack; child++) {
        put_slot(combiner, newest, child->slot, first);
    }
    change_put_end(&combiner->result);
}

/* A repeated key cannot be taken back once it was joined with earlier changes. So each change is
 * first combined alone. */
static struct bytes combine_one_by_one(struct combiner *combiner, struct bytes changes)
{
    struct buffer cleaned = {0};
    while (changes.size && !cleaned.failed) {
        struct change_reader reader = change_open(changes);
        struct entry top = {0};
        change_read_entry(&reader, &top);
        change_skip_children(&reader, &top);
        struct bytes one = changes_combine(combiner, bytes_between(changes.data, reader.in.at));
        buffer_put(&cleaned, one);
        cleaned.failed |= one.size == 0;
        changes = read_rest(&reader.in);
    }
    struct bytes result =
        cleaned.failed ? bytes_of("") : changes_combine(combiner, buffer_bytes(&cleaned));
    buffer_free(&cleaned);
    return result;
}

static bool start(struct buffer *buffer, size_t size)
{
    buffer_rewind(buffer, 0);
    return buffer_reserve(buffer, size);
}

struct bytes changes_combine(struct combiner *combiner, struct bytes changes)
{
    /* About two buckets for each entry of a usual size. */
    unsigned shift = (unsigned)__builtin_clzll(changes.size / 8 | 1);
    size_t buckets_size = sizeof(uint32_t) << (64 - shift);
    if (!start(&combiner->buckets, buckets_size) || !start(&combiner->slots, sizeof(struct slot))) {
        return bytes_of("");
    }
    struct combining combining = {.combiner = combiner,
                                  .buckets = memset(combiner->buckets.data, 0, buckets_size),
                                  .bucket_shift = shift};
    combiner->slots.size = sizeof(struct slot);
    slot_at(combiner, 0)->first_child = 0;
    struct change_header header = {0};
    for (struct bytes rest = changes; rest.size; rest = read_rest(&combining.reader.in)) {
        combining.reader = change_open(rest);
        combining.change++;
        change_header_join(&header, combining.reader.header);
        if (!add_entries(&combining, 0)) {
            return bytes_of("");
        }
    }
    if (combining.has_repeats && combining.change > 1) {
        return combine_one_by_one(combiner, changes);
    }
    size_t count = combiner->slots.size / sizeof(struct slot);
    if (!start(&combiner->sorting, 2 * count * sizeof(struct sorted)) ||
        !start(&combiner->result, 0)) {
        return bytes_of("");
    }
    change_put_header(&combiner->result, header);
    put_slot(combiner, header.newest, slot_at(combiner, 1),
             (struct sorted *)(void *)combiner->sorting.data + 2 * count);
    if (combiner->slots.capacity > MAX_KEPT_SLOTS_SIZE) {
        buffer_free(&combiner->slots);
        buffer_free(&combiner->buckets);
        buffer_free(&combiner->sorting);
    }
    return combiner->result.failed ? bytes_of("") : buffer_bytes(&combiner->result);
}

void combiner_fini(struct combiner *combiner)
{
    buffer_free(&combiner->slots);
    buffer_free(&combiner->buckets);
    buffer_free(&combiner->sorting);
    buffer_free(&combiner->result);
}
