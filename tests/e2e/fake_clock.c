#include "e2e/fake_clock.h"

#include "e2e/harness.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Without the line for ASAN_OPTIONS, the address sanitizer reads the clock while libfaketime sets
 * itself up, and both hang. */
void use_fake_clock(void)
{
    const char *script = text("%s/broker", scratch_folder());
    file_write(script,
               text("#!/bin/sh\n"
                    "export FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1\n"
                    "export ASAN_OPTIONS=$ASAN_OPTIONS:allocator_release_to_os_interval_ms=-1\n"
                    "export LD_PRELOAD=$LD_PRELOAD':/usr/$LIB/faketime/libfaketimeMT.so.1'\n"
                    "exec '%s' \"$@\"\n",
                    broker_program()));
    require(chmod(script, 0700) == 0, "cannot make %s executable: %m", script);
    setenv("MOSQUITTO", script, 1);
}
