#include "e2e/store_rig.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static bool has_own_mounts;

void await_checkpoint(void)
{
    const char *first = broker_file(solo.broker, STORE_NAME ".log0");
    const char *second = broker_file(solo.broker, STORE_NAME ".log1");
    wait_until(file_size(first) <= JOURNAL_HEADER_SIZE && file_size(second) == file_size(first));
}

static bool write_setting(const char *path, const char *value)
{
    FILE *file = fopen(path, "w");
    return file && (fputs(value, file) >= 0) + (fclose(file) == 0) == 2;
}

static bool unshare_with_user(void)
{
    const char *users = text("%u %u 1", geteuid(), geteuid());
    const char *groups = text("%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/uid_map", users) &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/gid_map", groups);
}

void unshare_mounts(void)
{
    has_own_mounts = (unshare(CLONE_NEWNS) == 0 || unshare_with_user()) &&
                     mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

void mount_or_skip(const char *source, const char *target, const char *type, unsigned long flags,
                   const char *options)
{
    if (!has_own_mounts) {
        skip_because("this user may not make a mount namespace");
    }
    if (mount(source, target, type, flags, options) != 0) {
        skip_because(text("cannot mount on %s: %s", target, strerror(errno)));
    }
}
