/* How passwords reach ssh without a command line, a file or a variable. ssh runs rigprof as its SSH_ASKPASS,
 * which passes the question over a local socket to the rigprof that started ssh. */
#pragma once

#include "base/err.h"
#include "base/loop.h"

#define ASKPASS_VARIABLE "RIGPROF_ASKPASS"

struct question {
    const char *prompt;
    int session; /* of the asker: the pid of the ssh that this process started */
    bool direct; /* it is that ssh which asks, not one for a jump host */
};

struct askpass {
    struct loop *loop;
    struct watch watch;
    char name[64];                                                      /* the variable's value */
    const char *(*answer)(void *self, const struct question *question); /* NULL declines */
    void *self;
};

/* Set `loop`, `answer` and `self` first. */
MUST_USE bool askpass_listen(struct askpass *askpass, struct err *err);
void askpass_close(struct askpass *askpass);

/* The other end: writes the answer to stdout. */
MUST_USE bool askpass_ask(const char *name, const char *prompt);
