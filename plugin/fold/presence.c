/* presence. A broker's share is the number of its own clients there; room/clients.h knows them. */
#include "fold/fold.h"

static bool parse(const struct fold_input *input)
{
    buffer_put_varint(input->out, input->headcount);
    return true;
}

static void collect(struct collection *collection)
{
    struct contribution last = collection->items[collection->count - 1];
    struct share_id id = {last.at, collection->author.run_id, SHARE_HEADCOUNT};
    struct node own;
    if (node_find_share(&collection->member, SHARE_HEADCOUNT, (struct author){id.run_id, 0},
                        &own)) {
        id = share_id_of(own.entry.key);
    }
    /* Earlier runs have no clients left, so taking their shares over is dropping them. */
    collection_put(collection, id, last, collection->author.took_over);
}

const struct fold fold_presence = {.name = "presence",
                                   .parse = parse,
                                   .collect = collect,
                                   .collects = SHARE_HEADCOUNT,
                                   .follows_clients = true};
