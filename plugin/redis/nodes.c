#include "redis/nodes.h"

#define NODE_ID_SIZE 40

/* No host means the one that answered. `?` means one that is not known, and does not parse. */
static bool parse_node(struct address *node, struct bytes host, struct bytes port,
                       const struct address *source)
{
    const char *same_host = *source->host ? source->host : "localhost";
    return address_parse(node, host.size ? host : bytes_of(same_host), port);
}

static bool is_node_id(struct bytes word)
{
    char id[NODE_ID_SIZE + 1] = "";
    memcpy(id, word.data, word.size == NODE_ID_SIZE ? NODE_ID_SIZE : 0);
    return strspn(id, "0123456789abcdef") == NODE_ID_SIZE;
}

/* The flattened reply has two numbers for each range of slots, then each of its nodes: a host, a
 * port, an id and any number of details. Either all hosts are nil, and so left out, or none is. */
void nodes_learn(struct nodes *nodes, struct reader slots, const struct address *source)
{
    struct bytes host = bytes_of("");
    struct bytes port = host;
    bool has_hosts = true;
    size_t count = 0;
    for (size_t i = 0; slots.left && count < NODES_MAX; i++) {
        struct bytes word = read_sized(&slots);
        has_hosts &= !(i == 3 && is_node_id(word));
        if (is_node_id(word) &&
            parse_node(&nodes->items[count], has_hosts ? host : bytes_of(""), port, source)) {
            size_t first = 0;
            while (!address_equal(&nodes->items[first], &nodes->items[count])) {
                first++;
            }
            count += first == count;
        }
        host = port;
        port = word;
    }
    nodes->count = count ? count : nodes->count;
}

struct address nodes_next(struct nodes *nodes, const struct address *seed,
                          const struct address *failed)
{
    for (size_t tries = 0; tries <= nodes->count; tries++) {
        nodes->turn = (nodes->turn + 1) % (nodes->count + 1);
        const struct address *node = nodes->turn ? &nodes->items[nodes->turn - 1] : seed;
        if (!address_equal(node, failed)) {
            return *node;
        }
    }
    return *seed;
}

/* As in `MOVED 3999 ::1:6381`: an IPv6 address has no brackets. */
bool nodes_read_moved(const char *error, const struct address *source, struct address *master)
{
    const char *space = strrchr(error, ' ');
    const char *colon = strncmp(error, "MOVED ", 6) == 0 ? strrchr(space, ':') : NULL;
    return colon &&
           parse_node(master, bytes_between(space + 1, colon), bytes_of(colon + 1), source);
}
