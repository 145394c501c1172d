#pragma once
#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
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

// Starts a program in a process group of its own, with none of weir's signal settings and no
// descriptor but the standard three. The kernel kills it when the calling thread ends, which
// posix_spawn cannot arrange. Returns its id, or -1 with errno set.
static inline pid_t weir_spawn(char *const *arguments, int standard_input) {
    const pid_t parent = getpid();
    const long descriptors = sysconf(_SC_OPEN_MAX);
    volatile int failure = 0;
    sigset_t all, none, saved;
    sigfillset(&all);
    sigemptyset(&none);
    // Until the exec, the child shares weir's memory, so none of weir's handlers may run in it.
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    const pid_t child = vfork();
    if (child == 0) {
        for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) _exit(127);
        dup2(standard_input, STDIN_FILENO);
        // Linux has close_range from 5.9.
        if (syscall(SYS_close_range, 3, ~0U, 0) < 0) {
            for (int descriptor = 3; descriptor < descriptors; descriptor++) close(descriptor);
        }
        sigprocmask(SIG_SETMASK, &none, NULL);
        execvp(arguments[0], arguments);
        failure = errno;
        _exit(127);
    }
    if (child < 0) failure = errno;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (failure == 0) return child;
    if (child > 0) waitpid(child, NULL, 0);
    errno = failure;
    return -1;
}
