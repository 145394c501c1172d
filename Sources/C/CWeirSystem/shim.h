#pragma once
#include <dirent.h>
#include <malloc.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

// prctl is variadic, which Swift does not import. The kernel keeps 15 bytes of the name.
static inline void weir_name_this_thread(const char *name) { prctl(PR_SET_NAME, name); }

// Moves the calling thread to SCHED_BATCH, so that it does not preempt another thread when it
// wakes. A policy that an operator chose is left alone. No flag is added, since systemd's
// RestrictRealtime would refuse the call.
static inline void weir_use_batch_scheduling(void) {
    const int batch = 3;  // SCHED_BATCH is hidden behind _GNU_SOURCE.
    const struct sched_param no_priority = {0};
    if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, batch, &no_priority);
}

// Swift would copy all 256 bytes of the name, but the entry may be shorter than that.
static inline const char *weir_entry_name(const struct dirent *entry) { return entry->d_name; }

// glibc hides memfd_create behind _GNU_SOURCE, and syscall is variadic. The flag is MFD_CLOEXEC.
static inline int weir_memory_file(void) { return (int)syscall(SYS_memfd_create, "weir", 1); }

// sched_getaffinity is hidden in the same way.
static inline int weir_allowed_processors(void) {
    unsigned long mask[64] = {0};
    int count = 0;
    if (syscall(SYS_sched_getaffinity, 0, sizeof mask, mask) < 0) return 1;
    for (int word = 0; word < 64; word++) count += __builtin_popcountl(mask[word]);
    return count;
}
