/* What passes between the collector and its launcher. Both ends are one binary, and none of it is stored. */
#pragma once

#include "model/job.h"

enum order_kind {
    ORDER_HOLD,    /* fork a job and hold it; `text_bytes` of NUL-ended words, then variables, follow */
    ORDER_RELEASE, /* let it exec */
    ORDER_SIGNAL,
    ORDER_END_TREE,
    ORDER_REAP, /* after NEWS_ENDED, once sources have read the zombie */
};

struct order {
    enum order_kind kind;
    size_t words, variables, text_bytes;
    uint64_t timeout_ns; /* 0 for none */
    bool stdout_to_stderr, ends_with_collector;
    int signal, sender; /* the sender is -1 when it is not on this machine */
};

enum news_kind {
    NEWS_HELD,
    NEWS_STARTED,
    NEWS_FAILED,
    NEWS_STOPPED,
    NEWS_CONTINUED,
    NEWS_ENDED,
    NEWS_REAPED
};

struct news {
    enum news_kind kind;
    uint64_t time_ns;
    int pid;            /* held */
    int code;           /* failed: an errno value */
    struct job_end end; /* reaped */
};

/* The launcher's whole life. It leaves when the socket closes. */
_Noreturn void launcher_serve(int socket);
