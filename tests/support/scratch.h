/* Temporary folders and the files in them. Results are texts (text.h). For the main thread. */
#ifndef SUPPORT_SCRATCH_H
#define SUPPORT_SCRATCH_H

#include <stddef.h>

/* A new empty folder, removed with its contents when the program exits. */
const char *scratch_folder(void);
void folder_remove(const char *path);

/* Replaces the file. A new one gets mode 0600. */
void file_write(const char *path, const char *contents);
void file_write_bytes(const char *path, const void *bytes, size_t size);

/* The contents with a NUL after them, for the caller to free. `size` may be NULL. */
char *file_load(const char *path, size_t *size);
/* The same as a text. */
const char *file_read(const char *path, size_t *size);
/* How often the piece occurs in a text file. */
size_t file_count(const char *path, const char *piece);
/* 0 for a file that does not exist. */
size_t file_size(const char *path);

#endif
