/* Carries out one request on this machine. Whatever happens, its records start with `opening` and the
 * request, and end with `closing`. */
#pragma once

#include "action/launch/launcher.h"
#include "base/loop.h"
#include "model/request.h"

struct collector_env {
    struct loop *loop;
    const struct launcher *launcher; /* needed only for a request with a job */
    bool stop_with_job; /* when it shares a terminal with the job: see launcher_stop_with_job() */
    struct sink sink;
};

struct collector;

/* The request is copied. Collection may be over by the time this returns. */
struct collector *collector_start(struct collector_env env, const struct request *request);
void collector_signal(struct collector *collector, const struct signal_message *signal);
/* Only once it has emitted `closing`. Does nothing to NULL. */
void collector_free(struct collector *collector);
