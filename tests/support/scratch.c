#include "support/scratch.h"

#include "support/require.h"
#include "support/text.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *root_folder;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void remove_root_folder(void)
{
    folder_remove(root_folder);
}

const char *scratch_folder(void)
{
    static int folders;
    if (!root_folder) {
        const char *parent = getenv("TMPDIR");
        root_folder = strdup(text("%s/roomstate-XXXXXX", parent ? parent : P_tmpdir));
        require(root_folder && mkdtemp(root_folder), "cannot make a temporary folder: %m");
        /* A server that drops its privileges must still reach a folder that it was given. */
        chmod(root_folder, 0711);
        atexit(remove_root_folder);
    }
    const char *path = text("%s/%d", root_folder, ++folders);
    require(mkdir(path, 0700) == 0, "cannot make %s: %m", path);
    return path;
}

void file_write_bytes(const char *path, const void *bytes, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(file >= 0 && write(file, bytes, size) == (ssize_t)size, "cannot write %s: %m", path);
    close(file);
}

void file_write(const char *path, const char *contents)
{
    file_write_bytes(path, contents, strlen(contents));
}

char *file_load(const char *path, size_t *size)
{
    FILE *file = fopen(path, "re");
    require(file, "cannot read %s: %m", path);
    char *contents, chunk[16384];
    size_t length;
    FILE *copy = open_memstream(&contents, &length);
    require(copy, "out of memory");
    for (size_t got; (got = fread(chunk, 1, sizeof chunk, file)) > 0;) {
        fwrite(chunk, 1, got, copy);
    }
    fclose(copy);
    fclose(file);
    if (size) {
        *size = length;
    }
    return contents;
}

const char *file_read(const char *path, size_t *size)
{
    return text_adopt(file_load(path, size));
}

size_t file_count(const char *path, const char *piece)
{
    char *contents = file_load(path, NULL);
    size_t count = text_count(contents, piece);
    free(contents);
    return count;
}

size_t file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (size_t)status.st_size : 0;
}
