#!/bin/bash
# make demo-cluster: three brokers share a room through Redis, lose Redis, and agree again.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

nodes=(a b c)
declare -A ports
redis_port=$(free_port)

start_redis() {
    redis-server --bind 127.0.0.1 --port "$redis_port" --dir "$scratch" --save '' \
        >"$scratch/$1.log" &
    redis_pid=$!
    wait_until "Redis runs" is_up "$1" "$redis_pid" 'Ready to accept connections'
}

start_node() {
    ports[$1]=$(free_port)
    start_broker "$1" "${ports[$1]}" <<CONFIG
plugin /usr/lib/roomstate.so
plugin_opt_store /var/lib/mosquitto/roomstate.db
plugin_opt_redis redis://127.0.0.1:$redis_port
plugin_opt_room room/+
plugin_opt_room room/+/like
plugin_opt_state_topic room/{1}
plugin_opt_field /likes
plugin_opt_fold count
CONFIG
}

# Each node gets a member of its own, set to $1, and 100 likes.
publish_to_all() {
    local node
    for node in "${nodes[@]}"; do
        echo "{\"$node\":$1}" | publish "${ports[$node]}" room/1
        seq 100 | publish "${ports[$node]}" room/1/like
    done >/dev/null
}

wait_for_state() {
    local node
    for node in "${nodes[@]}"; do
        wait_until "$node has sent $1" newest_frame_is "$node" "$1"
    done
}

show_newest_frames() {
    local node
    for node in "${nodes[@]}"; do
        echo "$node: $(tail -n 1 "$scratch/$node.frames")"
    done
}

wait_for_metric() {
    local node
    for node in "${nodes[@]}"; do
        wait_until "$1 is $2 on $node" retained_is "${ports[$node]}" "\$SYS/roomstate/$1" "$2"
    done
}

heading "Starting Redis and the brokers a, b and c"
start_redis redis
for node in "${nodes[@]}"; do
    start_node "$node"
    start_subscriber "$node" "${ports[$node]}" room/1
done
wait_for_metric redis/nodes 3

heading "Each broker takes its own updates and 100 likes a round. All send the same frames:"
for round in 1 2 3; do
    publish_to_all "$round"
    wait_for_state "{\"a\":$round,\"b\":$round,\"c\":$round,\"likes\":$((round * 300))}"
    show_newest_frames
done
for node in b c; do
    diff "$scratch/a.frames" "$scratch/$node.frames" || fail "a and $node sent different frames"
done

heading "Redis is killed. Each broker goes on with its own updates:"
disown "$redis_pid"
kill -KILL "$redis_pid"
wait_for_metric redis/connected 0
publish_to_all 4
wait_until "a serves alone" newest_frame_is a '{"a":4,"b":3,"c":3,"likes":1000}'
wait_until "b serves alone" newest_frame_is b '{"a":3,"b":4,"c":3,"likes":1000}'
wait_until "c serves alone" newest_frame_is c '{"a":3,"b":3,"c":4,"likes":1000}'
show_newest_frames

heading "Redis comes back empty. The brokers agree again:"
start_redis empty-redis
wait_for_state '{"a":4,"b":4,"c":4,"likes":1200}'
show_newest_frames

heading "1200 likes sent, 1200 counted on every broker"
