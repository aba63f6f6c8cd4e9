#!/bin/bash
# Usage: move_store.sh BROKER PLUGIN [BROKER PLUGIN]...
# Moves one store from the first broker to each of the others and back. Every one must show the same
# bytes as the one before it, and go on from there.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

port=$(free_port)
rounds=0

# start BROKER PLUGIN
start() {
    MOSQUITTO=$1 PLUGIN=$(realpath "$2") start_broker broker "$port" <<'END'
plugin /usr/lib/roomstate.so
plugin_opt_store /var/lib/mosquitto/roomstate.db
plugin_opt_interval 50ms
plugin_opt_state_topic live/{1}
plugin_opt_room live/+/info
plugin_opt_room live/+/like
plugin_opt_fold count
plugin_opt_field /likes
plugin_opt_room live/+/owe
plugin_opt_fold sum
plugin_opt_field /owed
plugin_opt_room live/+/chat
plugin_opt_fold recent
plugin_opt_field /chat
plugin_opt_keep 2
END
}

# send INPUT PAYLOAD
send() {
    mosquitto_pub -h 127.0.0.1 -p "$port" -q 1 -t "live/café/$1" -m "$2"
}

# The sum needs more than 64 bits, and "é" sorts last only if bytes are compared without a sign.
play_round() {
    rounds=$((rounds + 1))
    send info "{\"é\":{\"n\":$rounds},\"z\":9007199254740993}"
    send like ''
    send owe -10000000000000000.000001
    send chat "line $rounds"
    chat=${chat:+${chat#*,},}\"line\ $rounds\"
    printf -v state '{"chat":[%s],"likes":%d,"owed":-%d0000000000000000.%06d,%s}' "$chat" \
        "$rounds" "$rounds" "$rounds" "\"z\":9007199254740993,\"é\":{\"n\":$rounds}"
    # No trailing zero, as in .000010.
    state=${state/0,\"z\"/,\"z\"}
}

await_state() {
    wait_until "the room is $state" retained_is "$port" live/café "$state"
}

# stop SIGNAL
stop() {
    kill "-$1" "$broker_pid"
    { wait "$broker_pid" || [[ $1 == KILL ]]; } 2>/dev/null || fail "the broker did not end cleanly"
}

# visit BROKER PLUGIN: leaves one round in the database and one in the journal.
visit() {
    echo "$1"
    start "$@"
    ((rounds == 0)) || await_state
    play_round
    await_state
    stop TERM
    start "$@"
    play_round
    stop KILL
}

heading "A store moves between platforms"
home=("$1" "$2")
visit "${home[@]}"
while shift 2 && (($#)); do
    visit "$1" "$2"
    visit "${home[@]}"
done
start "${home[@]}"
await_state
echo "All $rounds rounds are there."
