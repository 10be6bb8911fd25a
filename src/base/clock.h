/* The one clock that stamps every record, and the few others that are needed beside it. */
#pragma once

#include <time.h>

#include "base/macros.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S  UINT64_C(1000000000)
#define NEVER     UINT64_MAX

static inline uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec ns_timespec(uint64_t ns)
{
    return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S) };
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = { 0 };

    clock_gettime(clock, &now);
    return timespec_ns(now);
}

static inline uint64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline double ns_to_s(uint64_t ns)
{
    return (double)ns / 1e9;
}

/* /proc counts in USER_HZ, which is 100 on every architecture that rigprof supports. */
#define NS_PER_TICK (10 * NS_PER_MS)
