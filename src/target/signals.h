/* Takes signals off the process and hands them to a target, so that none costs the result. */
#pragma once

#include <signal.h>

#include "base/loop.h"
#include "model/record.h"

struct signal_relay {
    struct watch watch;
    struct sink to;
    sigset_t first_mask;
};

/* With a job, every signal that a user or scheduler might mean for it; else those that ask to stop. */
MUST_USE bool signal_relay_start(struct signal_relay *relay, struct loop *loop, bool job, struct sink to,
                                 struct err *err);
/* Forgets those that came too late to be passed on; later ones have their usual effect. */
void signal_relay_stop(struct signal_relay *relay);
