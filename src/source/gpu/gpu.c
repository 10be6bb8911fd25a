#include "source/gpu/gpu.h"

#include "source/gpu/roster.h"

struct gpus {
    const struct source_env *env;
    struct roster roster;
    struct xid_echoes echoes;
    uint64_t interval_ns, most_ticks, ticks;
    uint64_t due_ns;   /* 0 before the beat has started */
    bool lead_pending; /* the readings for the tick that is due are yet to be started */
};

static void *prepare(const struct source_env *env, UNUSED struct err *err)
{
    struct gpus *self = ARENA_NEW(env->arena, struct gpus);

    self->env = env;
    self->interval_ns = beat_interval_ns(env->request);
    self->most_ticks = KNOWN(env->request->samples) ? env->request->samples.value : UINT64_MAX;
    env->beat->held = KNOWN(env->request->samples) && !env->job;
    roster_open(&self->roster, env, clock_now_ns());
    return self;
}

/* The last of a counted few has the details too, so that they can hold rates. */
static void start_readings(struct gpus *self, bool instant, uint64_t now_ns)
{
    enum gpu_tier least = self->ticks + 1 == self->most_ticks ? TIER_DETAILS : TIER_SAMPLE;

    for (size_t i = 0; i < self->roster.count; i++)
        if (self->roster.devices[i]->provider->instant == instant)
            device_start(self->roster.devices[i], now_ns, least);
}

static void tick(struct gpus *self, uint64_t now_ns)
{
    start_readings(self, true, now_ns);
    self->lead_pending = false;
    for (size_t i = 0; i < self->roster.count; i++) {
        device_emit(self->roster.devices[i], &self->echoes, now_ns);
        self->lead_pending |= !self->roster.devices[i]->provider->instant;
    }
    SINK_PUT(self->env->sink, gpu_tick, now_ns, &(struct gpu_tick){ .number = self->ticks++ });
}

/* The first tick comes as soon as there is something to show, and at the latest on the second beat. */
static uint64_t keep_beat(struct gpus *self, uint64_t now_ns, bool last)
{
    uint64_t lead_ns = beat_lead_ns(self->interval_ns);

    if (!self->due_ns)
        self->due_ns = beat_start(self->env->beat) + self->interval_ns;
    if (now_ns >= self->due_ns) {
        tick(self, now_ns);
        self->due_ns = beat_next_ns(self->due_ns, now_ns, self->interval_ns);
    } else if (self->ticks == 0 && (last || roster_is_ready(&self->roster, now_ns))) {
        tick(self, now_ns);
    }
    if (self->lead_pending && !last && now_ns >= self->due_ns - lead_ns) {
        start_readings(self, false, now_ns);
        self->lead_pending = false;
    }
    return self->ticks >= self->most_ticks ? NEVER : self->due_ns - (self->lead_pending ? lead_ns : 0);
}

static uint64_t drain(void *instance, uint64_t now_ns, bool last)
{
    struct gpus *self = instance;
    struct beat *beat = self->env->beat;

    if (self->ticks >= self->most_ticks)
        return NEVER;
    roster_update(&self->roster, now_ns);
    if (!beat->held || last)
        return keep_beat(self, now_ns, last);
    if (roster_is_ready(&self->roster, now_ns)) {
        beat->held = false;
        source_wake(self->env);
    }
    return beat->held ? self->roster.patience_ns : now_ns;
}

static void close_gpus(void *instance, UNUSED bool collected)
{
    struct gpus *self = instance;

    roster_close(&self->roster);
}

const struct source gpu_source = { .name = "gpu", .prepare = prepare, .drain = drain, .close = close_gpus };
