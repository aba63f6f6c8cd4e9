/* What the tests of the store share. For the main thread. */
#pragma once

#include "e2e/solo.h"

#define JOURNAL_HEADER_SIZE 28

/* Waits until the database of solo's broker has all that was journaled. */
void await_checkpoint(void);

/* Gives this program and its children mounts of their own, as any user if the kernel allows it.
 * Call it before the first client starts a thread. If it fails, mount_or_skip skips. */
void unshare_mounts(void);

/* As mount(2), within those mounts. Skips the test if that is not allowed. */
void mount_or_skip(const char *source, const char *target, const char *type, unsigned long flags,
                   const char *options);
