#pragma once

/* Sets MOSQUITTO to a script that starts the broker with libfaketime, which then takes the wall
 * clock's offset from FAKETIME or FAKETIME_TIMESTAMP_FILE in the environment. */
void use_fake_clock(void);
