/* The BPF program in the kernel: loading it, placing its probes, and reading its ring. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "source/cuda/ebpf/events.h"

struct program {
    struct arena *arena;
    struct bpf_object *object;
    LIST(int) links;
    int traced_fd, shared_fd;
    _Atomic uint64_t *consumed, *produced;
    const char *ring;
};

struct event_visitor {
    void (*visit)(void *self, const struct probe_event *event, const char *name); /* `name` may be NULL */
    void *self;
};

/* Call program_close() even when it fails. */
MUST_USE bool program_load(struct program *program, struct arena *arena, uint64_t pid_namespace,
                           struct err *err);
void program_close(struct program *program);

/* Fails with ENOEXEC for a file that is no driver. */
MUST_USE bool program_probe(struct program *program, int driver_fd, struct err *err);
/* Traces it, and the children that it has from now on. */
MUST_USE bool program_follow(const struct program *program, int pid);
/* Steps through those that are traced, from and until 0. Exits meanwhile can make some come twice. */
int program_next_pid(const struct program *program, int pid);

/* False when it had to stop at an event that is still being written. */
bool program_read(const struct program *program, struct event_visitor visitor);
uint64_t program_lost(const struct program *program);
