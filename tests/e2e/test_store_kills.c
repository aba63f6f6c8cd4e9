/* kill -9 at seeded moments. SEED=n in the environment picks other moments. */
#include "e2e/store_rig.h"
#include "e2e/workload.h"

#include <stdlib.h>

static void seed(void)
{
    const char *chosen = getenv("SEED");
    srand48(chosen ? strtol(chosen, NULL, 10) : 1);
}

static size_t below(size_t limit)
{
    return (size_t)lrand48() % limit;
}

static struct client *connect_and_watch(const struct broker *broker)
{
    struct client *client = client_connect(.port = broker->port);
    client_subscribe(client, WORKLOAD_FRAMES, 0);
    return client;
}

static long long likes_in(const struct received *frame)
{
    json_t *state = json_loads(frame->payload, 0, NULL);
    long long likes = json_integer_value(json_object_get(state, "likes"));
    json_decref(state);
    return likes;
}

static void assert_not_behind(struct client *before, struct client *after, const char *topic)
{
    const struct received *sent = client_newest(before, topic);
    if (sent) {
        const struct received *restored = client_await(after, topic, 0);
        assert_true(restored->seq > sent->seq);
        assert_true(likes_in(restored) >= likes_in(sent));
    }
}

/* A checkpoint starts the other journal, and ends by cutting the first to its header. */
static bool is_in_checkpoint(const struct broker *broker)
{
    return file_size(broker_file(broker, STORE_NAME ".log0")) > JOURNAL_HEADER_SIZE &&
           file_size(broker_file(broker, STORE_NAME ".log1")) > JOURNAL_HEADER_SIZE;
}

struct plan {
    int rounds;
    bool aims_at_checkpoints;
    size_t plain_rooms, plain_size;
};

/* Each round kills the broker under load, and every other round kills it again as it recovers.
 * Gives how many kills fell within a checkpoint. */
static int run_rounds(struct plan plan)
{
    seed();
    struct workload workload = {plan.plain_rooms, plan.plain_size, .rooms = json_object()};
    struct broker *broker = broker_start(STORE WORKLOAD_CONFIG);
    struct client *client = connect_and_watch(broker);
    double recovery_ms = 10;
    int in_checkpoints = 0;
    for (int round = 0; round < plan.rounds; round++) {
        size_t first = workload.applied, next = first;
        double deadline = now_ms() + PATIENCE_MS;
        while (plan.aims_at_checkpoints && (next % 16 || !is_in_checkpoint(broker))) {
            require(now_ms() < deadline, "no checkpoint was seen");
            workload_send(&workload, client, next++);
        }
        for (size_t more = 1 + below(plan.aims_at_checkpoints ? 200 : 600); more > 0; more--) {
            workload_send(&workload, client, next++);
        }
        sleep_ms((double)below(4) / 20);
        broker_kill(broker);
        in_checkpoints += is_in_checkpoint(broker);
        wait_until(!client_is_connected(client));

        if (round % 2) {
            broker_spawn(broker);
            sleep_ms(drand48() * recovery_ms * 1.5);
            broker_kill(broker);
        }
        double start = now_ms();
        broker_launch(broker);
        recovery_ms = now_ms() - start;

        struct client *after = connect_and_watch(broker);
        workload_expect(&workload, after, first + client_acknowledged(client), next);
        for (int room = 0; room < WORKLOAD_LIVE_ROOMS; room++) {
            assert_not_behind(client, after, text("live/%d", room));
        }
        client_disconnect(client);
        client = after;
    }
    json_decref(workload.rooms);
    return in_checkpoints;
}

E2E_TEST(no_acknowledged_update_is_lost_or_applied_twice)
{
    run_rounds((struct plan){.rounds = 110, .plain_rooms = 7, .plain_size = 20});
}

E2E_TEST(nor_within_a_checkpoint)
{
    int hits = run_rounds((struct plan){
        .rounds = 24, .aims_at_checkpoints = true, .plain_rooms = 50, .plain_size = 48 << 10});
    print_message("%d of 24 kills under load fell within a checkpoint\n", hits);
    assert_true(hits > 0);
}

E2E_TEST(no_room_falls_behind_a_frame_even_without_acknowledgements)
{
    seed();
    struct broker *broker = broker_start(STORE WORKLOAD_CONFIG);
    struct client *client = connect_and_watch(broker);
    for (int round = 0; round < 15; round++) {
        size_t frames = client_count(client, NULL) + 2 + below(3);
        wait_until(client_send(client, "live/0/like", "") && client_count(client, NULL) >= frames);
        broker_kill(broker);
        broker_launch(broker);
        struct client *after = connect_and_watch(broker);
        assert_not_behind(client, after, "live/0");
        client = after;
    }
}

E2E_TEST(a_kill_while_the_store_is_created_leaves_one_that_opens)
{
    seed();
    for (int round = 0; round < 20; round++) {
        struct broker *broker = broker_new();
        broker_configure(broker, BROKER_LISTENER BROKER_PLUGIN STORE);
        broker_spawn(broker);
        for (double deadline = now_ms() + PATIENCE_MS;
             broker_log_count(broker, "roomstate: ") == 0;) {
            require(now_ms() < deadline, "the plugin does not start");
            sleep_ms(0.1);
        }
        sleep_ms(drand48() * 3);
        broker_kill(broker);
        broker_launch(broker);
        broker_stop(broker);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(no_acknowledged_update_is_lost_or_applied_twice),
        e2e_test(nor_within_a_checkpoint),
        e2e_test(no_room_falls_behind_a_frame_even_without_acknowledgements),
        e2e_test(a_kill_while_the_store_is_created_leaves_one_that_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
