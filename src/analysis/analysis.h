/* An analysis reduces records to sections and findings, in bounded memory and with no I/O. It cannot tell a
 * live stream from a replayed or remote one, so any record may be missing, repeated or hold any value. */
#pragma once

#include "model/document.h"
#include "model/request.h"

struct analysis_env {
    struct arena *arena; /* the report's */
    const struct request *request;
    uint64_t origin_ns; /* the stamp that `time_s` counts from */
    /* Gives back the records of the `replayed` types; usable from `finish` on, for as long as the report. */
    struct replay replay;
};

struct analysis {
    /* The keys of the sections that it can add, separated by commas. */
    const char *sections;
    /* `env` outlives the instance. */
    void *(*init)(const struct analysis_env *env);
    void (*feed)(void *self, const struct record *record);
    /* Adds to the report, and frees whatever it holds outside the arena. Always called, once. */
    void (*finish)(void *self, struct report *report);
    /* Record types that its long tables read again, ended by NULL; or NULL. */
    const struct schema *const *replayed;
};
