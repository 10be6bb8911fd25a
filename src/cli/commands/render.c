#include <errno.h>
#include <signal.h>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/playback.h"
#include "cli/recorder.h"
#include "cli/reduction.h"
#include "cli/shared_options.h"
#include "render/records.h"

struct rendering {
    const struct args *args;
    struct outputs outputs;
    struct texts paths;
    LIST(struct reduction *) reductions;
    struct document document;
    struct recorder recorder; /* of the file being read */
    bool copies_written;
};

static void on_record(void *self, const struct record *record)
{
    struct rendering *rendering = self;
    const struct opt_text *format = &rendering->args->format;

    if (KNOWN(*format) && text_is(format->value, "records"))
        record_put_json(stdout, record);
    recorder_put(&rendering->recorder, record);
    reduction_put(rendering->reductions.items[rendering->reductions.count - 1], record);
}

static bool read_one(struct rendering *rendering, const char *path, struct err *err)
{
    struct reduction *reduction = reduction_new();
    struct loss loss = { 0 };

    *LIST_PUSH(rendering->outputs.arena, &rendering->reductions) = reduction;
    rendering->recorder = (struct recorder){ .outputs = &rendering->outputs, .spared = rendering->paths };

    bool readable = playback_read(path, (struct sink){ .put = on_record, .self = rendering }, &loss, err);

    rendering->copies_written &= recorder_close(&rendering->recorder, readable && loss_is_none(loss));
    if (!readable)
        return false;

    struct report *report = reduction_finish(reduction);

    loss_report(loss, report);
    rendering->document.reports[rendering->document.count++] = report;
    rendering->document.name_hosts |= !text_is(report->host, rendering->document.reports[0]->host);
    if (rendering->args->debug)
        reduction_debug(reduction);
    return true;
}

static bool check_sections(const char *option, struct texts asked, struct texts known, struct err *err)
{
    for (size_t i = 0; i < asked.count; i++)
        if (!choice_check(known, asked.items[i], err))
            return err_wrap(err, "--%s", option);
    return true;
}

/* Which sections there are is known only now. */
static bool check_against_command(const struct rendering *rendering, const struct command **recorded,
                                  struct err *err)
{
    const struct args *args = rendering->args;

    *recorded = NULL;
    for (size_t i = 0; i < rendering->reductions.count; i++) {
        const struct command *command = reduction_outcome(rendering->reductions.items[i]).command;

        if (command && *recorded && command != *recorded)
            return err_set(err, EINVAL, "%s is a recording of %s, and cannot be shown with one of %s",
                           rendering->paths.items[i], command->name, (*recorded)->name);
        if (command)
            *recorded = command;
    }

    struct texts known =
        *recorded ? command_sections(*recorded, rendering->outputs.arena) : (struct texts){ 0 };
    struct texts table = { .items = &args->table.value, .count = KNOWN(args->table) };

    return check_sections("only", args->only, known, err) && check_sections("skip", args->skip, known, err) &&
           check_sections("table", table, known, err);
}

static bool check_copies(const struct rendering *rendering, struct err *err)
{
    const struct opt_text *format = &rendering->args->format;
    bool one_file = KNOWN(*format) && text_is(format->value, "rig");

    for (size_t i = 0; i < rendering->outputs.destinations.count; i++)
        one_file |= !rendering->outputs.destinations.items[i].format &&
                    !rendering->outputs.destinations.items[i].folder;
    return !one_file || rendering->paths.count == 1 ||
           err_set(err, EINVAL, "one .rig file cannot hold %zu recordings", rendering->paths.count);
}

static int render_all(struct rendering *rendering, struct arena *arena)
{
    const struct args *args = rendering->args;
    const struct command *recorded;
    struct err err;

    if (!playback_list(args->operands, &rendering->paths, arena, &err) ||
        !outputs_plan(&rendering->outputs, args, rendering->paths, arena, &err) ||
        !check_copies(rendering, &err))
        return console_fail(EXIT_USAGE, &err);
    rendering->document.reports = arena_alloc(arena, rendering->paths.count, sizeof(struct report *));
    for (size_t i = 0; i < rendering->paths.count; i++)
        if (!read_one(rendering, rendering->paths.items[i], &err))
            return console_fail(EXIT_USAGE, &err);
    if (!check_against_command(rendering, &recorded, &err))
        return console_fail(EXIT_USAGE, &err);

    outputs_select(&rendering->outputs, &rendering->document);

    bool delivered = outputs_write(&rendering->outputs, &rendering->document);

    delivered &= outputs_print(&rendering->outputs, &rendering->document, recorded && recorded->summarised);
    return delivered && rendering->copies_written ? EXIT_DONE : EXIT_FAILED;
}

static int render_main(UNUSED const struct command *command, struct args *args, struct arena *arena)
{
    struct rendering rendering = { .args = args, .copies_written = true };

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int code = render_all(&rendering, arena);

    for (size_t i = 0; i < rendering.reductions.count; i++)
        reduction_free(rendering.reductions.items[i]);
    return code;
}

/* clang-format off */
static const struct option options[] = {
    { .name = "format", .letter = 'f', .kind = OPTION_CHOICE, .metavar = "FORMAT", ARG(format),
      .choices = RESULT_FORMATS ",records",
      .help = "What to print. Text unless this is given; records are the raw data, as JSON lines." },
};
/* clang-format on */
static const struct option_group render_options = OPTION_GROUP("Output", options);

const struct command render_command = {
    .name = "render",
    .group = "Results",
    .summary = "Show a recording again, in any format",
    .usage = "FILE.rig... | DIR/",
    .about = "Gives what the recorded command gave. A recording that was cut short or damaged shows what it "
             "still holds, with a warning. The file - is stdin.",
    .examples = { "rigprof render --full build.rig", "rigprof render build.rig -o report.html",
                  "rigprof render build.rig -f csv --table programs" },
    .operands = OPERANDS_FILES,
    .options = { &render_options, &output_options, &general_options },
    .main = render_main,
};
