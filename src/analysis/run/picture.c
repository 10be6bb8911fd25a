#include "analysis/run/picture.h"

#include "base/clock.h"

static double seconds_or_zero(struct opt_u64 ns)
{
    return KNOWN(ns) ? ns_to_s(ns.value) : 0;
}

struct picture picture_of(const struct ledger *ledger, const struct thread_time *time,
                          const struct programs *programs, struct totals totals)
{
    struct picture picture = {
        .ledger = ledger,
        .time = time,
        .programs = programs,
        .totals = totals,
        .wall_s = ns_to_s(totals.wall_ns),
        .cpu_s = ns_to_s(totals.cpu_ns),
        .queued_s = ns_to_s(time->queued_ns),
        .system_share = fraction((double)totals.system_ns, (double)totals.cpu_ns),
        .cpus = thread_time_cpus(time),
        .lock_s = ns_to_s(time->mutex_ns + time->contention.lock_ns),
        .denied_s = ns_to_s(time->denied_ns),
        .steal_s = seconds_or_zero(HOST_DELTA(ledger, steal_ns)),
        .throttled_s = seconds_or_zero(CGROUP_DELTA(ledger, throttled_ns)),
        .throttled_share = fraction((double)CGROUP_DELTA(ledger, throttled_periods).value,
                                    (double)CGROUP_DELTA(ledger, periods).value),
    };
    double own_s = ns_to_s(excess_u64(totals.cpu_ns, ledger->cpu_at_first_load_ns));

    picture.neighbours_s = MAX(seconds_or_zero(HOST_DELTA(ledger, busy_ns)) - own_s, 0);
    for (enum cause cause = 0; cause < CAUSES; cause++)
        picture.share[cause] = MIN(fraction((double)time->wall_ns[cause], (double)totals.wall_ns), 1);
    return picture;
}
