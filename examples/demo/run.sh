#!/bin/bash
# make run: the example config on a private broker, until Ctrl-C. PORT=N picks the port.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

port=${PORT:-$(free_port)}
start_broker broker "$port" <mosquitto.conf.example

cat <<TEXT
A broker is up on 127.0.0.1:$port. Ctrl-C stops it and removes its store. In other terminals:

  mosquitto_sub -p $port -v -t 'room/+'

  mosquitto_pub -p $port -t room/1 -m '{"left":"ON"}'
  mosquitto_pub -p $port -t room/1 -m '{"right":"ON"}'

TEXT
tail -n +1 -f "$scratch/broker.log" &
wait "$broker_pid"
