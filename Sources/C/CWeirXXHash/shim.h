#pragma once
// Compiled here, it is faster than in the shared library.
#define XXH_INLINE_ALL
#include <xxhash.h>

static inline unsigned long weir_xxh3(const void *bytes, size_t count, unsigned long seed) {
    return XXH3_64bits_withSeed(bytes, count, seed);
}
