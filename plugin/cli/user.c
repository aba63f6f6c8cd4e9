#include "cli/user.h"

#include "cli/print.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool become(uid_t user, gid_t group)
{
    const struct passwd *entry = getpwuid(user);
    return user == 0 ||
           ((entry ? initgroups(entry->pw_name, group) : setgroups(0, NULL)) == 0 &&
            setgid(group) == 0 && setuid(user) == 0) ||
           complain("cannot become user %u, the broker's: %s", (unsigned)user, strerror(errno));
}

bool become_broker_user(const char *store_path, const char *configured)
{
    if (geteuid() != 0) {
        return true;
    }
    /* A service manager or a container may start the broker as a user that no config names. */
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", store_path);
    struct stat status;
    if (stat(store_path, &status) == 0 ||
        (!configured && stat(dirname(folder), &status) == 0 && status.st_uid != 0)) {
        return become(status.st_uid, status.st_gid);
    }
    /* As Mosquitto chooses. */
    const struct passwd *entry = getpwnam(configured ? configured : "mosquitto");
    if (!entry && (!configured || strcmp(configured, "mosquitto") == 0)) {
        entry = getpwnam("nobody");
    }
    return entry ? become(entry->pw_uid, entry->pw_gid)
                 : complain("the broker's user, %s, does not exist",
                            configured ? configured : "mosquitto");
}
