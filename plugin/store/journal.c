#include "store/journal.h"

#include "base/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    HEADER_SIZE = 28
};

static void make_header(char header[HEADER_SIZE], uint64_t store_id, uint64_t generation)
{
    uint64_t numbers[] = {htole64(store_id), htole64(generation)};
    char *end = mempcpy(mempcpy(header, "RSJ1", 4), numbers, sizeof numbers);
    uint64_t sum = htole64(checksum(bytes_between(header, end), 0));
    memcpy(end, &sum, sizeof sum);
}

bool journal_open(struct journal *journal, const char *store_path)
{
    for (int i = 0; i < 2; i++) {
        char path[PATH_MAX + 8];
        snprintf(path, sizeof path, "%s.log%d", store_path, i);
        journal->files[i] = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (journal->files[i] < 0) {
            return false;
        }
    }
    return true;
}

void journal_close(struct journal *journal)
{
    for (int i = 0; i < 2; i++) {
        if (journal->files[i] >= 0) {
            close(journal->files[i]);
            journal->files[i] = -1;
        }
    }
}

size_t journal_scan(struct bytes file, uint64_t store_id, uint64_t generation,
                    bool (*replay)(void *context, struct bytes records), void *context,
                    bool *stopped)
{
    char header[HEADER_SIZE];
    make_header(header, store_id, generation);
    struct reader in = reader_of(file);
    if (!bytes_equal(read_bytes(&in, HEADER_SIZE), (struct bytes){header, HEADER_SIZE})) {
        return 0;
    }
    for (;;) {
        size_t good = file.size - in.left;
        uint64_t size = read_u64(&in);
        uint64_t sum = read_u64(&in);
        struct bytes records = read_bytes(&in, size);
        if (in.failed || sum != checksum(records, store_id + generation)) {
            return good;
        }
        if (!replay(context, records)) {
            *stopped = true;
            return good;
        }
    }
}

bool journal_replay(struct journal *journal, uint64_t saved,
                    bool (*replay)(void *context, struct bytes records), void *context,
                    struct problem *problem)
{
    bool stopped = false;
    journal->generation = saved + 1;
    journal->size = 0;
    for (uint64_t generation = saved + 1; generation <= saved + 2 && !stopped; generation++) {
        int file = journal->files[generation % 2];
        struct stat status;
        if (fstat(file, &status) != 0) {
            return problem_set(problem, "cannot read its journal: %m");
        }
        size_t size = (size_t)status.st_size;
        if (size == 0) {
            continue;
        }
        char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
        if (data == MAP_FAILED) {
            return problem_set(problem, "cannot read its journal: %m");
        }
        size_t good = journal_scan((struct bytes){data, size}, journal->store_id, generation,
                                   replay, context, &stopped);
        munmap(data, size);
        journal->dropped += good || generation == saved + 1 ? size - good : 0;
        if (good) {
            journal->generation = generation;
            journal->size = (off_t)good;
        }
    }
    return !stopped;
}

bool journal_cut_tail(const struct journal *journal)
{
    return ftruncate(journal->files[journal->generation % 2], journal->size) == 0;
}

bool journal_append(struct journal *journal, struct bytes records)
{
    char header[HEADER_SIZE];
    if (journal->size == 0) {
        make_header(header, journal->store_id, journal->generation);
    }
    uint64_t block[] = {htole64(records.size),
                        htole64(checksum(records, journal->store_id + journal->generation))};
    struct iovec pieces[] = {
        {header, journal->size == 0 ? sizeof header : 0},
        {block, sizeof block},
        {(void *)records.data, records.size},
    };
    size_t size = pieces[0].iov_len + sizeof block + records.size;
    ssize_t written = pwritev(journal->files[journal->generation % 2], pieces, 3, journal->size);
    if (written >= 0 && (size_t)written < size) {
        errno = ENOSPC;
    }
    if ((size_t)written != size) {
        return false;
    }
    journal->size += written;
    return true;
}

void journal_switch(struct journal *journal)
{
    journal->generation++;
    journal->size = 0;
}

bool journal_sync(const struct journal *journal)
{
    return fdatasync(journal->files[0]) == 0 && fdatasync(journal->files[1]) == 0;
}

bool journal_empty(const struct journal *journal, uint64_t generation)
{
    return ftruncate(journal->files[generation % 2], 0) == 0;
}
