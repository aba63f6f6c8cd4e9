#!/bin/bash
# make demo-web: the live-stream recipe with a page and a crowd, until Ctrl-C.
# PORT=N picks the page's port, and CROWD=N the most simulated viewers.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

# The broker serves everything in http_dir, so that holds the page and nothing else.
cp -r examples/web/page "$scratch/page"
cp examples/web/node_modules/mqtt/dist/mqtt.min.js "$scratch/page"

# The password is new for each run, and stays off every command line.
HOST_PASSWORD=$(head -c 18 /dev/urandom | base64)
(umask 077 && echo "host:$HOST_PASSWORD" >"$scratch/live-stream.passwd")
mosquitto_passwd -U "$scratch/live-stream.passwd"

# For the plot, viewers may also read two of the plugin's counters.
cat - examples/recipes/live-stream.acl >"$scratch/live-stream.acl" <<'ACL'
topic read $SYS/roomstate/updates/received
topic read $SYS/roomstate/frames/sent
ACL

mqtt_port=$(free_port)
page_port=${PORT:-$(free_port)}
# Without socket_domain, Mosquitto 2.0.11 ignores the address and listens on all of them.
start_broker broker "$mqtt_port" <<CONFIG
listener $page_port 127.0.0.1
protocol websockets
socket_domain ipv4
http_dir $scratch/page
$(<examples/recipes/live-stream.conf)
CONFIG

page=http://127.0.0.1:$page_port/
node -e 'fetch(process.argv[1]).then((reply) => process.exit(reply.ok ? 0 : 1))' "$page" \
    2>/dev/null || fail "$MOSQUITTO does not serve http_dir, which takes a build with libwebsockets"

HOST_PASSWORD=$HOST_PASSWORD node examples/web/crowd.mjs "mqtt://127.0.0.1:$mqtt_port" \
    "${CROWD:-120}" &
echo "Open $page in a tab or two. Ctrl-C stops the broker."
wait -n || fail "the broker or the crowd stopped"
