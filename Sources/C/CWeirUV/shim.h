#pragma once
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uv.h>

// glibc declares accept4 only under _GNU_SOURCE, which Swift does not import it with.
static inline int weir_accept(int listener, struct sockaddr_storage *peer) {
    socklen_t length = sizeof *peer;
    return (int)syscall(SYS_accept4, listener, peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

// Raises the limit on open descriptors as far as it may go, and returns it.
static inline unsigned long weir_raise_descriptor_limit(void) {
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
