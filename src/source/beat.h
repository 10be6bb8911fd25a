/* The beat that a collection's sampling sources share, so that one wake-up serves them all. */
#pragma once

#include "base/clock.h"
#include "model/request.h"

struct beat {
    uint64_t origin_ns; /* 0 until a source starts it */
    bool held;          /* a source is not ready for samples that are counted, and will wake the others */
};

static inline uint64_t beat_interval_ns(const struct request *request)
{
    return request->interval_ns.value ? request->interval_ns.value : NS_PER_S;
}

/* Gives the time of the first sample. */
static inline uint64_t beat_start(struct beat *beat)
{
    if (!beat->origin_ns)
        beat->origin_ns = clock_now_ns();
    return beat->origin_ns;
}

/* The sample after the one for `due_ns`. After a delay, those missed are skipped, as is one that is too near.
 */
static inline uint64_t beat_next_ns(uint64_t due_ns, uint64_t now_ns, uint64_t interval_ns)
{
    return due_ns + ((now_ns - due_ns + interval_ns / 2) / interval_ns + 1) * interval_ns;
}

/* What may block starts this long before a sample, so that its reading is part of it. */
static inline uint64_t beat_lead_ns(uint64_t interval_ns)
{
    return MIN(interval_ns / 2, 250 * NS_PER_MS);
}
