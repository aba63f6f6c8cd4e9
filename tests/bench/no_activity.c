/* Stands in for plugin/room/activity.c in a plugin that is built to show what that costs. */
#include "room/activity.h"

bool activity_start(struct activity *activity, uint64_t secret)
{
    (void)activity, (void)secret;
    return true;
}

void activity_fini(struct activity *activity)
{
    (void)activity;
}

void activity_prefetch(const struct room *room)
{
    (void)room;
}

void activity_count(struct activity *activity, struct room *room, enum activity_kind kind,
                    nanos now)
{
    (void)activity, (void)room, (void)kind, (void)now;
}

void activity_release(struct activity *activity, struct room *room)
{
    (void)activity, (void)room;
}

bool activity_rank(struct activity *activity, nanos now, size_t buckets)
{
    (void)buckets;
    activity->ranked_until = (uint32_t)(now / SECOND);
    return true;
}
