# shellcheck shell=bash
# What the demos share: a scratch folder, private brokers on loopback, and cleaning up after both.
# The Makefile sets MOSQUITTO, PLUGIN and EXAMPLES.
set -euo pipefail

scratch=$(mktemp -d -t roomstate.XXXXXX)

clean_up() {
    local job
    trap '' INT TERM HUP
    # Clients were started after their brokers, so they go first and see no broken connection.
    for job in $(jobs -p | tac); do
        kill "$job" 2>/dev/null || true
        wait "$job" 2>/dev/null || true
    done
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
trap 'exit 129' HUP

heading() {
    printf '\n== %s\n' "$*"
}

fail() {
    echo "FAILED: $*" >&2
    find "$scratch" -name '*.log' -exec tail -v -n 15 {} + >&2
    exit 1
}

# wait_until WHAT COMMAND...
wait_until() {
    local what=$1 deadline=$((SECONDS + 30))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting until $what"
        sleep 0.1
    done
}

# Below the range that the kernel hands to outgoing connections.
free_port() {
    local port
    until port=$((20000 + RANDOM % 12000)) && [[ -z $(ss -Htan "sport = :$port") ]]; do :; done
    echo "$port"
}

# logged NAME PATTERN
logged() {
    grep -qs -- "$2" "$scratch/$1.log"
}

# is_up NAME PID PATTERN: whether the server has logged PATTERN. Ends the demo if it has died.
is_up() {
    kill -0 "$2" 2>/dev/null || fail "$1 did not start"
    logged "$1" "$3"
}

# start_broker NAME PORT < CONFIG
# CONFIG is written for an installed broker. Its paths are turned to the build and the scratch
# folder. Sets broker_pid.
start_broker() {
    local name=$1 port=$2 config
    config=$(cat)
    config=${config//\/usr\/lib\/roomstate.so/"$PLUGIN"}
    config=${config//\/var\/lib\/mosquitto\/roomstate.db/"$scratch/$name.db"}
    config=${config//\/etc\/mosquitto/"$scratch"}
    # Without `user`, a broker started by root becomes a user that cannot read the scratch folder.
    printf '%s\n' "user $(id -un)" "listener $port 127.0.0.1" "allow_anonymous true" "$config" \
        >"$scratch/$name.conf"
    "$MOSQUITTO" -c "$scratch/$name.conf" >"$scratch/$name.log" 2>&1 &
    broker_pid=$!
    wait_until "$name runs" is_up "$name" "$broker_pid" 'mosquitto version .* running'
}

# start_subscriber NAME PORT TOPIC: its frames go to $scratch/NAME.frames.
start_subscriber() {
    "$EXAMPLES/subscriber" "tcp://127.0.0.1:$2" "$3" \
        >"$scratch/$1.frames" 2>"$scratch/$1-subscriber.log" &
    wait_until "a client of $1 has subscribed" logged "$1-subscriber" subscribed
}

# publish PORT TOPIC < UPDATES
publish() {
    "$EXAMPLES/publisher" "tcp://127.0.0.1:$1" "$2"
}

# newest_frame_is NAME STATE
newest_frame_is() {
    [[ $(tail -n 1 "$scratch/$1.frames" | cut -d ' ' -f 3-) == "$2" ]]
}

# retained_is PORT TOPIC PAYLOAD
retained_is() {
    [[ $(mosquitto_sub -h 127.0.0.1 -p "$1" -t "$2" -C 1 -W 2 2>/dev/null) == "$3" ]]
}
