/* Writes records, as they come, to each recording that was asked for. A file takes every host, and a folder a
 * file for each. */
#pragma once

#include "base/map.h"
#include "cli/outputs.h"

struct recorder { /* all zero but for the first two has seen no record */
    struct outputs *outputs;
    struct texts spared; /* recordings that are being read, which a folder may already hold */

    LIST(struct tape *) tapes;
    struct map tracks;   /* by host */
    unsigned hosts;      /* that have started so far */
    unsigned first_host; /* the number that host 0 is recorded under */
};

void recorder_put(struct recorder *recorder, const struct record *record);
void recorder_flush(struct recorder *recorder);
/* Ends the streams so far; `whole` marks them as complete. Records that follow are of further hosts. */
void recorder_end_hosts(struct recorder *recorder, bool whole);
/* After that. False, having said why, when a recording could not be written. */
MUST_USE bool recorder_close(struct recorder *recorder);
