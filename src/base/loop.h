/* The event loop: descriptors and deadlines on one thread. Callers own the watches, which must stay in place
 * while added; a callback may add or remove any watch, its own included. */
#pragma once

#include <poll.h>

#include "base/clock.h"

struct watch {
    int fd;          /* -1 for none */
    short events;    /* POLLIN, POLLOUT; 0 leaves the descriptor alone for now */
    uint64_t due_ns; /* 0 or NEVER for none; cleared before it fires */
    void (*ready)(void *self);
    void *self;
};

struct loop { /* all zero is an empty loop */
    struct watch **watches;
    struct pollfd *polled;
    size_t count, capacity;
};

void loop_add(struct loop *loop, struct watch *watch);
/* Does nothing to a watch that is not there. */
void loop_remove(struct loop *loop, struct watch *watch);
/* Waits until something is ready, and calls back. */
void loop_turn(struct loop *loop);
void loop_release(struct loop *loop);
