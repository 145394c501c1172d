#pragma once
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// A hint that never faults, whatever the address.
static inline void weir_prefetch(const void *address) { __builtin_prefetch(address); }

// Grows a mapping without copying it. mremap is variadic and hidden behind _GNU_SOURCE.
static inline void *weir_remap(void *start, size_t size, size_t new_size) {
    const long may_move = 1;
    return (void *)syscall(SYS_mremap, start, size, new_size, may_move);
}
