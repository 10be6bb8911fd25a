/* Writes one host's records, as they come, to each recording that was asked for. */
#pragma once

#include "cli/outputs.h"
#include "recording/writer.h"

struct tape {
    const char *path; /* NULL for stdout */
    int fd;
    struct writer *writer;
    struct err err; /* its code is 0 until something fails */
};

struct recorder {
    struct outputs *outputs;
    struct texts spared;           /* recordings that are being read, which a folder may already hold */
    const struct opening *opening; /* held until the request says what a folder's recording is called */
    uint64_t opened_ns;
    LIST(struct tape) tapes;
    bool started;
};

void recorder_put(struct recorder *recorder, const struct record *record);
void recorder_flush(struct recorder *recorder);
/* `whole` marks the recordings as complete. False, having said why, when one could not be written. */
MUST_USE bool recorder_close(struct recorder *recorder, bool whole);
