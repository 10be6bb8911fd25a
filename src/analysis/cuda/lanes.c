/* Pending launches, and the syncs that turn them into spans. */
#include <stdlib.h>

#include "analysis/cuda/trace.h"

struct opt_u64 place_device(uint64_t place)
{
    static const struct why unseen = { .state = NOT_COLLECTED,
                                       .reason = "no context was seen to be made for it" };

    return place & UNKNOWN_PLACE ? missing_u64(&unseen) : some_u64(place);
}

static struct tally *device_at(struct trace *trace, uint64_t place)
{
    struct tally *device = map_get(&trace->devices, place);

    if (!device)
        map_put(&trace->devices, place, device = ARENA_NEW(trace->arena, struct tally));
    return device;
}

struct lane *lane_at(struct trace *trace, struct traced *process, uint64_t stream, uint64_t place,
                     uint64_t tid)
{
    uint64_t key = hash_u64(hash_u64(hash_u64(hash_u64(process->pid) + stream) + place) + tid);
    struct lane *lane = map_get(&trace->lanes_by_key, key);

    if (lane)
        return lane;
    if (trace->lanes.count == MOST_LANES) {
        trace->limit = "16,384 streams";
        return NULL;
    }
    lane = ARENA_NEW(trace->arena, struct lane);
    *lane = (struct lane){ .number = trace->lanes.count,
                           .pid = process->pid,
                           .stream = stream,
                           .place = place,
                           .tid = tid,
                           .process = &process->tally,
                           .device = device_at(trace, place),
                           .blocking = stream == CUDA_PER_THREAD_STREAM };
    map_put(&trace->lanes_by_key, key, lane);
    return *LIST_PUSH(trace->arena, &process->lanes) = *LIST_PUSH(trace->arena, &trace->lanes) = lane;
}

static void take_off(struct flight *flight, uint64_t at_ns)
{
    if (flight->lanes++ == 0)
        flight->since_ns = MAX(at_ns, flight->landed_ns);
}

static void land(struct flight *flight, uint64_t now_ns)
{
    if (--flight->lanes == 0) {
        flight->total_ns += excess_u64(now_ns, flight->since_ns);
        flight->landed_ns = now_ns;
    }
}

uint64_t flight_ns(const struct flight *flight, uint64_t now_ns)
{
    return flight->total_ns + (flight->lanes ? excess_u64(now_ns, flight->since_ns) : 0);
}

static struct launches *pending_at(const struct lane *lane, size_t age)
{
    return &lane->pending[(lane->oldest + age) & (lane->capacity - 1)];
}

static void merge(struct launches *into, const struct launches *more)
{
    into->first_ns = into->kernels ? MIN(into->first_ns, more->first_ns) : more->first_ns;
    into->last_ns = MAX(into->last_ns, more->last_ns);
    into->kernels += more->kernels;
    into->graphs += more->graphs;
    into->threads += more->threads;
}

static void take_oldest(struct lane *lane, struct launches *into)
{
    merge(into, pending_at(lane, 0));
    lane->oldest++;
    lane->count--;
}

static void make_room(struct lane *lane)
{
    if (lane->capacity == MOST_PENDING) {
        take_oldest(lane, pending_at(lane, 1));
        return;
    }

    size_t capacity = MAX(2 * lane->capacity, 4);
    struct launches *grown = must_calloc(capacity, sizeof *grown);

    for (size_t i = 0; i < lane->count; i++)
        grown[i] = *pending_at(lane, i);
    free(lane->pending);
    lane->pending = grown;
    lane->capacity = capacity;
    lane->oldest = 0;
}

void lane_launch(struct trace *trace, struct lane *lane, struct launches launch)
{
    size_t at = lane->count;

    if (!lane->count) {
        take_off(&trace->all.flight, launch.first_ns);
        take_off(&lane->process->flight, launch.first_ns);
        take_off(&lane->device->flight, launch.first_ns);
    }
    if (lane->count == lane->capacity) {
        make_room(lane);
        at = lane->count;
    }
    /* Calls come in the order of their returns, and another thread's may have begun later. */
    for (; at > 0 && pending_at(lane, at - 1)->first_ns > launch.first_ns; at--)
        *pending_at(lane, at) = *pending_at(lane, at - 1);
    *pending_at(lane, at) = launch;
    lane->count++;
    lane->launches++;
    lane->device->launches++;
}

static struct cuda_item span_of(const struct trace *trace, const struct lane *lane,
                                const struct launches *all)
{
    unsigned __int128 mean = all->kernels > all->graphs ? all->threads / (all->kernels - all->graphs) : 0;

    return (struct cuda_item){ .lane = lane->number,
                               .pid = lane->pid,
                               .stream = lane->stream,
                               .start = all->first_ns,
                               .end = MAX(trace->now_ns, all->first_ns),
                               .avg_thread_count = mean > UINT64_MAX ? UINT64_MAX : (uint64_t)mean,
                               .num_kernels = all->kernels };
}

struct cuda_item lane_open_span(const struct trace *trace, const struct lane *lane)
{
    struct launches all = { 0 };

    for (size_t i = 0; i < lane->count; i++)
        merge(&all, pending_at(lane, i));
    return span_of(trace, lane, &all);
}

static bool close_before(struct trace *trace, struct lane *lane, uint64_t before_ns)
{
    struct launches all = { 0 };

    while (lane->count && pending_at(lane, 0)->last_ns < before_ns)
        take_oldest(lane, &all);
    if (lane->count && pending_at(lane, 0)->first_ns < before_ns) {
        trace->limit = "1,024 launches between an event and its sync";
        lane->doubtful = true;
    }
    if (!all.kernels)
        return false;

    struct cuda_item span = span_of(trace, lane, &all);

    lane->spans++;
    lane->span_ns += span.end - span.start;
    trace->ended(trace->self, &span);
    if (!lane->count) {
        land(&trace->all.flight, trace->now_ns);
        land(&lane->process->flight, trace->now_ns);
        land(&lane->device->flight, trace->now_ns);
    }
    return true;
}

/* One that is forgotten only leaves a span open for longer, which is still an upper bound. */
void lane_wait(struct lane *lane, struct mark mark)
{
    lane->waits[lane->waits_made++ % MOST_WAITS] = mark;
}

static bool cover(struct trace *trace, const struct traced *process, struct mark mark, int depth)
{
    enum { DEEPEST = 32 };
    struct lane *lane = mark.lane;
    bool any = close_before(trace, lane, mark.before_ns);

    for (size_t i = 0; depth < DEEPEST && i < MIN(lane->waits_made, MOST_WAITS); i++) {
        struct mark wait = lane->waits[i];

        if (wait.lane && wait.made_ns < mark.before_ns) {
            lane->waits[i].lane = NULL;
            any |= cover(trace, process, wait, depth + 1);
        }
    }
    for (size_t i = 0; lane->stream == 0 && i < process->lanes.count; i++) {
        mark.lane = process->lanes.items[i];
        if (mark.lane->blocking && mark.lane->place == lane->place)
            any |= cover(trace, process, mark, depth + 1);
    }
    return any;
}

bool mark_cover(struct trace *trace, const struct traced *process, struct mark mark)
{
    return mark.lane && cover(trace, process, mark, 0);
}
