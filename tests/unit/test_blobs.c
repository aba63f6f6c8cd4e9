/* Bytes from outside the process, be they batches, snapshots or changes, are checked whole. */
#include "cluster/wire.h"
#include "state/encode.h"
#include "state/validate.h"
#include "unit/story.h"

static struct bytes state_of_story(struct buffer *scratch)
{
    story_start(STORY_STEPS);
    state_encode(&rooms_find(core->rooms, bytes_of("live/a"))->state, &(struct encoding){0},
                 scratch);
    return buffer_bytes(scratch);
}

static enum wire_result read_as_batch(struct bytes blob)
{
    return wire_read_batch(blob, &(struct batch_header){0}, &(struct reader){0});
}

static enum wire_result read_as_snapshot(struct bytes blob)
{
    return wire_read_snapshot(blob, &(struct snapshot){0});
}

static void assert_damage_is_noticed(struct buffer *blob, enum wire_result (*read)(struct bytes))
{
    for (size_t at = 0; at < blob->size; at++) {
        assert_int_equal(read((struct bytes){blob->data, at}), WIRE_DAMAGED);
        char good = blob->data[at];
        blob->data[at] = (char)(good ^ 2 << at % 7);
        assert_int_equal(read(buffer_bytes(blob)), at ? WIRE_DAMAGED : WIRE_UNKNOWN_FORMAT);
        blob->data[at] = good;
    }
}

TEST(a_batch_reads_back_whole_or_not_at_all)
{
    struct buffer scratch = {0};
    struct buffer items = {0};
    struct buffer blob = {0};
    struct bytes change = state_of_story(&scratch);
    const struct item *written[] = {
        &(struct item){
            .kind = ITEM_OFFER, .topic = bytes_of("a"), .change = change, .deadline = CORE_EPOCH},
        &(struct item){.kind = ITEM_OFFER,
                       .topic = bytes_of("b"),
                       .change = change,
                       .demands_frame = true,
                       .sent_seq = 7},
        &(struct item){.kind = ITEM_CLAIM, .topic = bytes_of("c"), .skips_unchanged = true},
        &(struct item){.kind = ITEM_EVENT, .topic = bytes_of("d"), .change = change},
        NULL,
    };
    for (size_t i = 0; written[i]; i++) {
        wire_put_item(&items, written[i]);
    }
    struct batch_header header = {.run_id = UINT64_MAX, .serial = 300, .clock = CORE_EPOCH};
    wire_put_batch(&blob, &header, buffer_bytes(&items));

    struct reader in;
    header = (struct batch_header){0};
    assert_int_equal(wire_read_batch(buffer_bytes(&blob), &header, &in), WIRE_OK);
    assert_true(header.run_id == UINT64_MAX && header.serial == 300 && header.clock == CORE_EPOCH);
    for (size_t i = 0; written[i]; i++) {
        const struct item *put = written[i];
        struct item got;
        assert_true(wire_read_item(&in, &got));
        assert_true(got.kind == put->kind && got.deadline == put->deadline);
        assert_true(bytes_equal(got.topic, put->topic) && bytes_equal(got.change, put->change));
        assert_true(got.demands_frame == put->demands_frame && got.sent_seq == put->sent_seq);
        assert_int_equal(got.skips_unchanged, put->skips_unchanged);
    }
    assert_int_equal(in.left, 0);
    assert_damage_is_noticed(&blob, read_as_batch);
    buffer_free(&scratch);
    buffer_free(&items);
    buffer_free(&blob);
}

TEST(a_snapshot_reads_back_whole_or_not_at_all)
{
    struct buffer scratch = {0};
    struct buffer blob = {0};
    struct snapshot put = {
        {1800000000000, 2},
        {.seq = 3, .frame_time = CORE_EPOCH, .frame_hash = 5, .is_pending = true},
        state_of_story(&scratch)};
    struct snapshot got;
    wire_put_snapshot(&blob, &put);
    assert_int_equal(wire_read_snapshot(buffer_bytes(&blob), &got), WIRE_OK);
    assert_int_equal(stream_id_compare(got.position, put.position), 0);
    assert_true(got.agreed.seq == 3 && got.agreed.frame_time == CORE_EPOCH);
    assert_true(got.agreed.frame_hash == 5 && got.agreed.is_pending && !got.agreed.must_send);
    assert_true(bytes_equal(got.state, put.state));
    assert_damage_is_noticed(&blob, read_as_snapshot);

    for (put.state.size--; put.state.size; put.state.size--) {
        buffer_rewind(&blob, 0);
        wire_put_snapshot(&blob, &put);
        assert_int_equal(read_as_snapshot(buffer_bytes(&blob)), WIRE_DAMAGED);
    }
    buffer_free(&scratch);
    buffer_free(&blob);
}

/* Of a change at stamp 9 that has this entry `depth` objects down. */
static bool is_valid_at(unsigned depth, struct entry entry)
{
    struct buffer change = {0};
    change_put_header(&change, (struct change_header){.newest = 9});
    for (unsigned i = 0; i < depth; i++) {
        change_put_entry(&change, 9, &(struct entry){.object_at = 9, .has_children = true});
    }
    change_put_entry(&change, 9, &entry);
    for (unsigned i = 0; i < depth; i++) {
        change_put_end(&change);
    }
    bool is_valid = change_is_valid(buffer_bytes(&change));
    buffer_free(&change);
    return is_valid;
}

static struct entry member(const char *key, const char *value)
{
    return (struct entry){.key = bytes_of(key), .value = quoted("%s", value), .value_at = 9};
}

TEST(a_change_that_would_not_render_as_json_is_invalid)
{
    static const char *const VALUES[] = {"", "nan", "[1, 2]", "1,'b':2", "{'a'}", "[1,]", "'\xff'"};
    assert_true(is_valid_at(1, member("a", "{'a':[null,{}]}")));
    assert_true(is_valid_at(0, member("", "any \xff bytes")));
    for (size_t i = 0; i < COUNT_OF(VALUES); i++) {
        assert_false(is_valid_at(1, member("a", VALUES[i])));
    }
    assert_false(is_valid_at(1, member("\xc3", "1")));
    assert_false(is_valid_at(0, member("a", "1")));
    assert_false(is_valid_at(1, (struct entry){.cleared = 10}));
    assert_true(is_valid_at(MAX_CHANGE_DEPTH - 1, member("a", "1")));
    assert_false(is_valid_at(MAX_CHANGE_DEPTH, member("a", "1")));
}

TEST(a_share_must_be_whole_and_of_a_known_kind)
{
    char key[SHARE_KEY_SIZE];
    struct entry share = member("", "\x03'a list item'");
    share.key = share_key((struct share_id){9, 1, SHARE_ITEM}, key);
    assert_true(is_valid_at(2, share));
    assert_false(is_valid_at(1, share));
    share.value_at = 8;
    assert_false(is_valid_at(2, share));
    share.value_at = 9;
    key[SHARE_KEY_SIZE - 1] = 99;
    assert_false(is_valid_at(2, share));
    key[SHARE_KEY_SIZE - 1] = 2;
    share.value.size--;
    assert_false(is_valid_at(2, share));
}

TEST(a_stamp_that_would_run_the_clock_out_is_damage)
{
    for (stamp newest = WIRE_STAMP_LIMIT - 1; newest <= WIRE_STAMP_LIMIT; newest++) {
        struct buffer change = {0};
        struct buffer blob = {0};
        change_put_header(&change, (struct change_header){.newest = newest});
        change_put_entry(&change, newest, &(struct entry){.cleared = newest});
        struct snapshot snapshot = {.state = buffer_bytes(&change)};
        wire_put_snapshot(&blob, &snapshot);
        assert_int_equal(wire_read_snapshot(buffer_bytes(&blob), &snapshot),
                         newest < WIRE_STAMP_LIMIT ? WIRE_OK : WIRE_DAMAGED);
        buffer_free(&change);
        buffer_free(&blob);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(a_stamp_that_would_run_the_clock_out_is_damage),
        core_test(a_batch_reads_back_whole_or_not_at_all),
        core_test(a_snapshot_reads_back_whole_or_not_at_all),
        core_test(a_change_that_would_not_render_as_json_is_invalid),
        core_test(a_share_must_be_whole_and_of_a_known_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
