/* Payloads as devices and viewers send them, with values that vary in content and length. */
#pragma once

#include "bench/traffic.h"

#define MEMBER_KEY "sensor_"
/* Keys that differ only after this defeat any shortcut on a key's first bytes. */
#define COLLIDING_KEY "plant.building_07.floor_03.line_12.station_04.controller.analog_input."

/* Eight readings in about 110 bytes, under the same keys each time. */
payload_writer payload_readings;
/* About 110 bytes: some of 20 readings, a different choice each time. */
payload_writer payload_some_readings;
/* The same choice, at three depths: some at the top, some in an object, and some two deep. */
payload_writer payload_some_nested_readings;
/* `size` sets of readings, each an object of its own. */
payload_writer payload_reading_sets;

/* Sets `count` members whose keys are `key_start` and a number. */
void payload_all_members(struct buffer *payload, const char *key_start, unsigned count);
/* Six scattered members of the `size` under MEMBER_KEY, in about 110 bytes. */
payload_writer payload_members;
/* The same under COLLIDING_KEY. */
payload_writer payload_colliding_members;

/* Readings inside `size` levels of objects. */
payload_writer payload_nested;
/* Four members whose keys are `size` bytes long. */
payload_writer payload_long_keys;
/* Four members whose keys have `size` characters written as \uXXXX. */
payload_writer payload_escaped_keys;
/* Adds `size` new members, and deletes those that the room got five updates ago. */
payload_writer payload_passing_keys;

payload_writer payload_nothing;
payload_writer payload_decimal;
payload_writer payload_chat;
/* Empty half of the time: to a presence field, a viewer that joins and leaves. */
payload_writer payload_visit;

/* Far quicker than printf, which would hold the load back. */
void put_number(struct buffer *out, uint64_t number);
