#!/bin/bash
# make demo: floods one room, shows the frames that a subscriber gets, and checks them.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

# Partial updates for five seconds. No update holds the whole state, which is left in a file.
flood() {
    local round=0 end=$((SECONDS + 5))
    echo '{"title":"demo"}'
    while ((round++, SECONDS < end)); do
        printf '{"left":%d}\n{"right":%d}\n' "$round" "$round"
    done
    echo '{"done":true}'
    echo "{\"done\":true,\"left\":$((round - 1)),\"right\":$((round - 1)),\"title\":\"demo\"}" \
        >"$scratch/expected"
}

port=$(free_port)
start_broker broker "$port" <mosquitto.conf.example
start_subscriber broker "$port" room/1

heading 'Flooding room/1 with {"left":N} and {"right":N}. A subscriber gets:'
tail -n +1 -f "$scratch/broker.frames" &
started=$SECONDS
flood | publish "$port" room/1 >"$scratch/totals" || fail "the publisher gave up"
read -r updates _ <"$scratch/totals"
state=$(<"$scratch/expected")

wait_until "the last update is in a frame" newest_frame_is broker "$state"
frames=$(wc -l <"$scratch/broker.frames")
((frames <= SECONDS - started + 1)) || fail "$frames frames is more than one a second"
[[ $(cut -d ' ' -f 2 "$scratch/broker.frames") == "$(seq -f 'seq=%g' "$frames")" ]] ||
    fail "the frames are not numbered 1 to $frames"
wait_until "the broker has counted $updates updates" \
    retained_is "$port" "\$SYS/roomstate/updates/received" "$updates"
wait_until "the broker has counted $frames frames" \
    retained_is "$port" "\$SYS/roomstate/frames/sent" "$frames"

heading "A subscriber that comes later gets the whole state at once:"
retained_is "$port" room/1 "$state" || fail "the retained frame is not $state"
echo "room/1 $state"

heading "$updates updates in, $frames frames out"
