/* What `$SYS/roomstate/busiest` adds to an update: the plugin against one that is built without it,
 * as a share of the floor. */
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"

#include <stdlib.h>

struct busiest_row {
    const char *name;
    const char *what;
    unsigned rooms;
};

static const struct busiest_row rows[] = {
    {"busiest/1k", "what busiest adds to an update among 1,000 rooms", 1000},
    {"busiest/200k", "the same among 200,000 rooms, with no frame due", 200000},
};

static bool lists_rooms(const struct rig *rig)
{
    struct wire wire = wire_open(rig->broker->port);
    wire_subscribe(&wire, "$SYS/roomstate/busiest");
    bool lists = wire_expect(&wire).payload.size > strlen("[]");
    wire_close(&wire);
    return lists;
}

static void added_cost(const char *name, const void *argument)
{
    const struct busiest_row *row = argument;
    /* The frames of so many rooms would drown the difference. */
    bool is_large = row->rooms > usual_traffic.rooms;
    struct traffic traffic = {payload_readings,
                              .rooms = is_large ? scaled(row->rooms) : row->rooms};
    struct setup setup = {.kind = WITHOUT_STORE,
                          .options = is_large ? "plugin_opt_interval 1h\n" : ""};
    struct contender three[] = {contender_start((struct setup){.kind = BARE}, traffic),
                                contender_start(setup, traffic),
                                {.sends_no_frames = false}};
    const char *other = getenv("PLUGIN_WITHOUT_BUSIEST");
    require(other, "PLUGIN_WITHOUT_BUSIEST is not set");
    setenv("PLUGIN", other, 1);
    three[2] = contender_start(setup, traffic);
    three[1].sends_no_frames = three[2].sends_no_frames = is_large;
    contest_run(three, LENGTH(three));
    require(quick || (lists_rooms(&three[1].rig) && !lists_rooms(&three[2].rig)),
            "the two plugins do not differ in what they list");
    /* Noise can make the difference negative. */
    double added = three[1].total_cost - three[2].total_cost;
    report((struct row){name, row->what, "us", added > 0 ? added : 0, three[0].total_cost,
                        (struct target){.most = 0.02}});
}

void measure_busiest(void)
{
    for (size_t i = 0; i < LENGTH(rows); i++) {
        measure(rows[i].name, added_cost, &rows[i]);
    }
}
