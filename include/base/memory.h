/* The allocator for what rooms hold. It keeps the count that `max_memory` limits.
 * The broker's thread only. */
#pragma once

#include <stddef.h>

/* These return NULL when out of memory; memory_resize then leaves `block` as it was. */
void *memory_alloc(size_t size);
void *memory_resize(void *block, size_t size);

/* Takes NULL. */
void memory_free(void *block);

/* Call for a block that the broker frees because of us. Many in a row would stall it otherwise. */
void memory_note_free(void);

/* Bytes held now, the allocator's own overhead included. */
size_t memory_used(void);
