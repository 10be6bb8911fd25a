/* Joins remote jobs to this process's stdin, stdout and stderr. */
#pragma once

#include "target/ssh/link.h"

struct job_streams {
    struct loop *loop;
    size_t hosts;
    struct held_up held_up;

    struct watch input;
    struct link *fed;
    size_t wanted_bytes;
    struct buf *lines; /* with several hosts, the unfinished line of each one's stdout and stderr */
};

/* Set the first three members before. With one host, bytes pass as they are. With several, each line starts
 * with its host's name, and stdin is empty. */
void job_streams_put(struct job_streams *streams, struct link *link, const struct record *record);
void job_streams_close(struct job_streams *streams, struct link *links);
