#include "analysis/top.h"

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/measure.h"
#include "cli/remote.h"
#include "cli/shared_options.h"
#include "cli/top_config.h"
#include "tui/tui.h"

/* Long enough for the kernel's ticks to show a rate, and short enough not to be noticed. */
#define ONCE_INTERVAL_NS (150 * NS_PER_MS)
#define USUAL_DEMO_GPUS  8
#define MOST_DEMO_GPUS   64

struct watching {
    struct audience audience;
    struct monitor monitor;
    struct tui *tui; /* NULL when snapshots are printed instead */
    bool notified;
};

static void on_quit(void *self)
{
    ((struct watching *)self)->audience.wants_to_stop = true;
}

static void on_start(void *self, struct loop *loop, const struct hosts *hosts)
{
    struct watching *watching = self;

    for (size_t i = 0; i < hosts->list.count; i++)
        monitor_host(&watching->monitor, hosts->list.items[i].name);
    if (watching->tui)
        tui_attach(watching->tui, loop);
}

static void on_snapshot(void *self, const struct report *snapshot)
{
    struct watching *watching = self;

    monitor_publish(&watching->monitor, snapshot, clock_read_ns(CLOCK_REALTIME));

    const char *notice = monitor_notice(&watching->monitor);

    if (watching->tui)
        tui_refresh(watching->tui);
    else if (notice && !watching->notified)
        console_say("warning: %s", notice);
    watching->notified = notice;
}

static void on_failure(void *self, unsigned host, const char *message)
{
    struct monitor *monitor = &((struct watching *)self)->monitor;

    if (host < monitor->hosts.count)
        monitor->hosts.items[host]->failure = arena_strdup(&monitor->arena, message);
}

static void on_end(void *self)
{
    struct watching *watching = self;

    tui_free(watching->tui);
    watching->tui = NULL;
}

static struct monitor_settings settings_of(const struct args *args, const struct top_config *config,
                                           struct arena *arena)
{
    struct opt_text named = KNOWN(args->history_folder) ? args->history_folder : config->folder;
    /* What is simulated or copied is not this machine's past. */
    bool foreign = KNOWN(args->request.demo_gpus) || KNOWN(args->request.sysroot);
    bool kept = !args->no_history && (KNOWN(args->history_folder) || (config->history && !foreign));

    return (struct monitor_settings){
        .interval_ns = args->request.interval_ns.value,
        .retention_ns = KNOWN(args->retention_ns) ? args->retention_ns.value : config->retention_ns,
        .folder = !kept          ? NULL
                  : KNOWN(named) ? named.value
                                 : top_config_usual_folder(arena),
        .most_disk_bytes = config->most_disk_mb * MIB,
    };
}

static bool open_screen(struct watching *watching, const struct args *args, const struct top_config *config,
                        struct err *err)
{
    struct tui_settings settings = { .theme = console_has_color(stdout, args->color) ? config->theme : "mono",
                                     .view = config->view.value,
                                     .mouse = config->mouse,
                                     .ascii = config->ascii,
                                     .quit = on_quit,
                                     .self = watching };

    watching->tui = tui_new(&watching->monitor, settings, err);
    watching->audience.has_the_screen = watching->tui != NULL;
    return watching->tui || err_hint(err, "--once prints one snapshot, and --json a stream of them.");
}

static int keep_watching(const struct command *command, struct args *args, const struct top_config *config,
                         struct arena *arena)
{
    struct watching watching = {
        .audience = { .start = on_start,
                      .snapshot = on_snapshot,
                      .failure = on_failure,
                      .end = on_end,
                      .self = &watching },
        .monitor = { .settings = settings_of(args, config, arena) },
    };
    bool text = !KNOWN(args->format) || text_is(args->format.value, "txt");
    struct err err;

    args->live = !text && (text_is(args->format.value, "json") || text_is(args->format.value, "csv"));
    if (text && !args->quiet && !open_screen(&watching, args, config, &err))
        return console_fail(EXIT_USAGE, &err);

    int code = measure_for(&watching.audience, command, args, arena);

    on_end(&watching);
    monitor_release(&watching.monitor);
    return code;
}

static int top_main(const struct command *command, struct args *args, struct arena *arena)
{
    struct request *request = &args->request;
    struct top_config config;

    if (!top_config_read(&config, args->config, arena))
        return EXIT_USAGE;
    if (args->json)
        args->format = some_text("json");
    if (args->demo && !KNOWN(request->demo_gpus))
        request->demo_gpus = some_u64(USUAL_DEMO_GPUS);
    if (!KNOWN(request->interval_ns))
        request->interval_ns = some_u64(args->once ? ONCE_INTERVAL_NS : config.interval_ns);
    if (!args->once)
        return keep_watching(command, args, &config, arena);
    request->samples = some_u64(2);
    return measure_main(command, args, arena);
}

/* clang-format off */
static const struct option options[] = {
    { .name = "once", ARG(once), .help = "Print one snapshot, and exit." },
    { .name = "json", ARG(json), .help = "Print JSON. Without --once, that is a line for each refresh." },
    { .name = "interval", .kind = OPTION_DURATION, .metavar = "TIME", ARG(request.interval_ns),
      .least = SHORTEST_REFRESH_NS, .most = LONGEST_REFRESH_NS,
      .help = "Time between refreshes. 1 s, unless the config says otherwise." },
    { .name = "duration", .kind = OPTION_DURATION, .metavar = "TIME", ARG(request.duration_ns),
      .least = 10 * NS_PER_MS, .help = "Stop after this long." },
    { .name = "demo", ARG(demo), .help = "Simulate GPUs. One is a straggler, one throttles and one has an Xid." },
    { .name = "demo-gpus", .kind = OPTION_COUNT, .metavar = "N", ARG(request.demo_gpus), .least = 1,
      .most = MOST_DEMO_GPUS, .help = "Simulate this many, rather than 8." },
    { .name = "retention", .kind = OPTION_DURATION, .metavar = "TIME", ARG(retention_ns),
      .least = SHORTEST_RETENTION_NS, .most = LONGEST_RETENTION_NS,
      .help = "How far back the screen can go. 30 minutes, unless the config says otherwise." },
    { .name = "history-dir", .kind = OPTION_PATH, .metavar = "DIR", ARG(history_folder),
      .help = "Keep history here. Without it, in ~/.local/state/rigprof/history." },
    { .name = "no-history", ARG(no_history), .help = "Keep history in memory only." },
    { .name = "config", .kind = OPTION_PATH, .metavar = "FILE", ARG(config),
      .help = "Read settings from this file. Without it, from ~/.config/rigprof/config.yaml." },
};
/* clang-format on */
static const struct option_group top_options = OPTION_GROUP("Monitoring", options);

const struct command top_command = {
    .name = "top",
    .group = "A machine",
    .summary = "Watch GPUs and their host, now and back in time",
    .about = "Shows NVIDIA, AMD and Intel GPUs, their processes, health and events; without a GPU, the host. "
             "A GPU whose driver hangs goes stale alone. Press ? for the keys.\n"
             "History outlasts a restart, and render opens its folder.",
    .examples = { "rigprof top", "rigprof top --demo", "rigprof top --once --json | jq .gpus",
                  "rigprof top --target 'gpu[01-16]'" },
    .options = { &top_options, &sysroot_options, &format_options, &output_options, &remote_options,
                 &general_options },
    .sources = "activity,gpu",
    .analyses = { &top_analysis },
    .main = top_main,
};
