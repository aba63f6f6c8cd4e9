#include "store/journal.h"

#include "base/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    HEADER_SIZE = 28,
    BLOCK_HEADER_SIZE = 16,
    COPY_SIZE = 1 << 20,
};

static void make_header(char header[HEADER_SIZE], uint64_t store_id, uint64_t generation)
{
    uint64_t numbers[] = {htole64(store_id), htole64(generation)};
    char *end = mempcpy(mempcpy(header, "RSJ1", 4), numbers, sizeof numbers);
    uint64_t sum = htole64(checksum(bytes_between(header, end), 0));
    memcpy(end, &sum, sizeof sum);
}

static int open_file(const char *store_path, uint64_t generation, int flags)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s.log%d", store_path, (int)(generation % 2));
    return open(path, flags | O_CLOEXEC, 0600);
}

bool journal_open(struct journal *journal, const char *store_path)
{
    for (unsigned i = 0; i < 2; i++) {
        journal->files[i] = open_file(store_path, i, O_RDWR | O_CREAT);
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

/* Reads a block. False if it is cut short or its checksum is wrong. */
static bool read_block(struct reader *in, uint64_t seed, struct bytes *records)
{
    uint64_t size = read_u64(in);
    uint64_t sum = read_u64(in);
    *records = read_bytes(in, size);
    return records->size && sum == checksum(*records, seed);
}

static bool holds_a_block(struct bytes bytes, uint64_t seed)
{
    for (struct reader from = reader_of(bytes); from.left; read_byte(&from)) {
        struct reader in = from;
        struct bytes records;
        if (read_block(&in, seed, &records)) {
            return true;
        }
    }
    return false;
}

/* After a power cut, some file systems show what they had not yet written as zeros. */
static bool ends_in_zeros(struct bytes bytes)
{
    static const char ZEROS[BLOCK_HEADER_SIZE];
    return bytes.size >= sizeof ZEROS &&
           memcmp(bytes.data + bytes.size - sizeof ZEROS, ZEROS, sizeof ZEROS) == 0;
}

/* Whether the end of a file, from a bad block on, is a write that was never finished. */
static bool is_torn(struct bytes tail, uint64_t seed)
{
    struct reader in = reader_of(tail);
    uint64_t size = read_u64(&in);
    uint64_t sum = read_u64(&in);
    /* If the checksum fits what is there, then the block is whole and its size is damaged. */
    bool is_short = in.failed || (size > in.left && sum != checksum(read_rest(&in), seed));
    return (is_short || ends_in_zeros(tail)) && !holds_a_block(tail, seed);
}

static bool damaged(struct problem *problem, uint64_t generation, const char *what, size_t at)
{
    return problem_set(problem, "is damaged: its journal .log%d %s, at byte %zu",
                       (int)(generation % 2), what, at);
}

/* For a file that lacks the expected header: whether nothing is lost by passing over it. */
static bool may_skip(struct journal *journal, struct bytes file, uint64_t generation,
                     struct problem *problem)
{
    struct reader in = reader_of(file);
    read_bytes(&in, 4);
    uint64_t its_store = read_u64(&in);
    uint64_t its_generation = read_u64(&in);
    char header[HEADER_SIZE];
    make_header(header, its_store, its_generation);
    if (file.size < HEADER_SIZE || memcmp(file.data, header, HEADER_SIZE) != 0) {
        journal->dropped += file.size;
        return file.size < HEADER_SIZE ||
               (!its_store && !holds_a_block(file, journal->store_id + generation)) ||
               damaged(problem, generation, "has a wrong checksum", 0);
    }
    if (its_store != journal->store_id) {
        return file.size == HEADER_SIZE ||
               damaged(problem, generation, "belongs to another database", 0);
    }
    /* A crash can fall between a checkpoint and the emptying of its journal. */
    return its_generation + 2 == generation ||
           (its_generation < generation && file.size == HEADER_SIZE) ||
           damaged(problem, generation, "does not go on from the database", 0);
}

bool journal_scan(struct journal *journal, struct bytes file, uint64_t generation,
                  journal_reader *replay, void *context, struct problem *problem)
{
    char header[HEADER_SIZE];
    make_header(header, journal->store_id, generation);
    struct reader in = reader_of(file);
    if (!bytes_equal(read_bytes(&in, HEADER_SIZE), (struct bytes){header, HEADER_SIZE})) {
        return may_skip(journal, file, generation, problem);
    }
    uint64_t seed = journal->store_id + generation;
    while (in.left) {
        struct bytes rest = {in.at, in.left};
        struct bytes records;
        if (!read_block(&in, seed, &records)) {
            journal->dropped += rest.size;
            return is_torn(rest, seed) ||
                   damaged(problem, generation, "has a wrong checksum", file.size - rest.size);
        }
        if (!replay(context, records)) {
            return false;
        }
        journal->generation = generation;
        journal->size = (off_t)(file.size - in.left);
    }
    return true;
}

bool journal_replay(struct journal *journal, uint64_t saved, journal_reader *replay, void *context,
                    struct problem *problem)
{
    journal->generation = saved + 1;
    journal->size = 0;
    for (uint64_t step = 1; step <= 2; step++) {
        int file = journal->files[(saved + step) % 2];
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
        bool good = journal_scan(journal, (struct bytes){data, size}, saved + step, replay, context,
                                 problem);
        munmap(data, size);
        if (!good) {
            return false;
        }
    }
    return true;
}

bool journal_copy(const char *store_path, uint64_t generation, struct buffer *copy)
{
    int file = open_file(store_path, generation, O_RDONLY);
    if (file < 0) {
        return errno == ENOENT;
    }
    ssize_t size = 1;
    while (size > 0 && buffer_reserve(copy, COPY_SIZE)) {
        size = read(file, copy->data + copy->size, COPY_SIZE);
        copy->size += size > 0 ? (size_t)size : 0;
    }
    int error = copy->failed ? ENOMEM : errno;
    close(file);
    errno = error;
    return size == 0;
}

bool journal_resume(const struct journal *journal, uint64_t saved)
{
    uint64_t current = journal->generation;
    bool is_cut = journal->size ? ftruncate(journal->files[current % 2], journal->size) == 0
                                : journal_empty(journal, current);
    return is_cut && (current == saved + 2 || journal_empty(journal, saved + 2));
}

off_t journal_disk_use(const struct journal *journal)
{
    off_t used = 0;
    for (int i = 0; i < 2; i++) {
        struct stat status;
        used += fstat(journal->files[i], &status) == 0 ? status.st_size : 0;
    }
    return used;
}

off_t journal_disk_free(const struct journal *journal)
{
    /* More than any store needs, and what a file system that gives no figures is taken to have. */
    const uint64_t plenty = (uint64_t)1 << (8 * sizeof(off_t) - 2);
    struct statvfs disk;
    if (fstatvfs(journal->files[0], &disk) != 0 || !disk.f_blocks) {
        return (off_t)plenty;
    }
    uint64_t left = (uint64_t)disk.f_bavail * disk.f_frsize;
    return (off_t)(left < plenty ? left : plenty);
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
    int file = journal->files[generation % 2];
    char header[HEADER_SIZE];
    make_header(header, journal->store_id, generation);
    /* A full disk is no failure here, as the first append writes the header again. */
    return ftruncate(file, 0) == 0 &&
           (pwrite(file, header, sizeof header, 0) >= 0 || errno == ENOSPC || errno == EDQUOT);
}
