#include "store/store_clock.h"

#include "base/checksum.h"
#include "base/clock.h"

#include <fcntl.h>
#include <unistd.h>

/* Gives `seed` if the file cannot be read. */
static uint64_t checksum_of_file(const char *path, uint64_t seed)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return seed;
    }
    char text[256];
    ssize_t size = read(file, text, sizeof text);
    close(file);
    return size > 0 ? checksum((struct bytes){text, (size_t)size}, seed) : seed;
}

uint64_t store_clock_boot(void)
{
    /* A container shares the machine's boot id, but may have its uptime shifted. */
    uint64_t boot = checksum_of_file("/proc/sys/kernel/random/boot_id", 0);
    return boot ? checksum_of_file("/proc/self/timens_offsets", boot) : 0;
}

nanos store_clock_uptime(nanos now)
{
    nanos uptime = clock_read(CLOCK_BOOTTIME);
    return now + (uptime - clock_now());
}

nanos store_clock_resume(struct clock_reading saved, uint64_t boot, nanos uptime)
{
    bool is_same_boot = boot && boot == saved.boot;
    return saved.time + (is_same_boot ? later(uptime - saved.uptime, 0) : 0);
}
