#include "cli/measure.h"

#include <sys/resource.h>

#include "analysis/run/result.h"
#include "cli/capture_folder.h"
#include "cli/console.h"
#include "cli/recorder.h"
#include "cli/reduction.h"
#include "cli/shared_options.h"
#include "cli/signals.h"
#include "render/history.h"
#include "target/local.h"

#define FIRST_FLUSH_NS (10 * NS_PER_MS)
#define FLUSH_NS       (900 * NS_PER_MS)

struct session {
    const struct command *command;
    const struct args *args;
    struct outputs outputs;
    struct loop loop;
    struct launcher launcher;
    struct signal_relay signals;
    struct recorder recorder;
    struct capture_folder capture;
    struct reduction *reduction;
    struct watch flush;
    bool closed;
};

static void on_record(void *self, const struct record *record)
{
    struct session *session = self;

    if (capture_folder_put(&session->capture, record))
        return;
    recorder_put(&session->recorder, record);
    reduction_put(session->reduction, record);
    session->closed |= record->schema == &closing_schema;
}

static void on_flush(void *self)
{
    struct session *session = self;

    recorder_flush(&session->recorder);
    session->flush.due_ns = clock_now_ns() + FLUSH_NS;
}

/* Only after the launcher was forked, so that the job inherits none of this. */
static void adapt_process(void)
{
    struct rlimit files;

    outputs_survive_failed_writes();
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool collect(struct session *session, struct err *err)
{
    const struct request *request = &session->args->request;
    bool job = request->job.count > 0;

    if (job && !launcher_fork(&session->launcher, err))
        return false;
    adapt_process();

    struct target target = local_target_open(&session->loop, &session->launcher,
                                             (struct sink){ .put = on_record, .self = session });
    bool started = signal_relay_start(&session->signals, &session->loop, job, target.input, err);

    if (started) {
        session->flush = (struct watch){
            .fd = -1, .due_ns = clock_now_ns() + FIRST_FLUSH_NS, .ready = on_flush, .self = session
        };
        loop_add(&session->loop, &session->flush);
        SINK_PUT(target.input, request, clock_now_ns(), request);
        while (!session->closed)
            loop_turn(&session->loop);
    }
    target.close(target.self);
    launcher_dismiss(&session->launcher);
    loop_release(&session->loop);
    return started;
}

static int own_fault(const struct args *args)
{
    return args->request.job.count ? EXIT_OWN_FAULT : EXIT_FAILED;
}

static int exit_code(const struct args *args, struct outcome outcome)
{
    static const struct {
        const char *kind;
        int code;
    } failures[] = {
        { .kind = FAILURE_USAGE, .code = EXIT_USAGE },
        { .kind = FAILURE_UNMEASURABLE, .code = EXIT_UNMEASURABLE },
        { .kind = FAILURE_NOT_FOUND, .code = EXIT_NOT_FOUND },
        { .kind = FAILURE_NOT_EXECUTABLE, .code = EXIT_NOT_EXECUTABLE },
    };

    for (size_t i = 0; outcome.failure && i < COUNT(failures); i++)
        if (text_is(outcome.failure->kind, failures[i].kind))
            return failures[i].code;
    if (outcome.failure)
        return own_fault(args);
    if (!outcome.job_end)
        return EXIT_DONE;
    return outcome.job_end->timed_out ? EXIT_TIMED_OUT : (int)outcome.job_end->returncode;
}

static bool append_history(struct session *session, const struct document *document)
{
    const struct opt_text *path = &session->args->append;
    struct err err;

    if (!KNOWN(*path) || document->reports[0]->error)
        return true;
    if (history_append(path->value, document, "result", &err)) {
        session->outputs.appended = path->value;
        return true;
    }
    session->outputs.print_anyway = true;
    console_fail(EXIT_FAILED, &err);
    return false;
}

static int deliver(struct session *session)
{
    const struct args *args = session->args;
    struct outcome outcome = reduction_outcome(session->reduction);
    struct report *report = reduction_finish(session->reduction);
    struct document document = { .reports = &report, .count = 1 };
    bool delivered = recorder_close(&session->recorder, true);

    delivered &= capture_folder_close(&session->capture, &session->outputs);
    delivered &= append_history(session, &document);
    outputs_select(&session->outputs, &document);
    delivered &= outputs_write(&session->outputs, &document);
    signal_relay_stop(&session->signals);

    if (args->debug)
        reduction_debug(session->reduction);
    if (outcome.failure) {
        console_say("%s", outcome.failure->message);
        if (KNOWN(outcome.failure->remedy))
            console_say("%s", outcome.failure->remedy.value);
    }

    bool said_all = outcome.failure && session->outputs.printed == format_find("txt");

    delivered &= outputs_print(&session->outputs, said_all ? NULL : &document, session->command->summarised);
    return delivered ? exit_code(args, outcome) : own_fault(args);
}

static bool check_paths(struct session *session, struct arena *arena, struct err *err)
{
    const struct args *args = session->args;
    const struct opt_text *used[] = { &args->append, &args->request.event_json, &args->request.artifact };
    const char *paths[COUNT(used)];
    struct texts inputs = { .items = paths };

    for (size_t i = 0; i < COUNT(used); i++)
        if (KNOWN(*used[i]))
            paths[inputs.count++] = used[i]->value;
    if (!outputs_plan(&session->outputs, args, inputs, arena, err))
        return false;
    if (KNOWN(args->append) && !history_check(args->append.value, &result_schema, err))
        return err_wrap(err, "--append");
    return !KNOWN(args->capture) || capture_folder_open(&session->capture, args->capture.value, err) ||
           err_wrap(err, "--capture");
}

int measure_main(const struct command *command, struct args *args, struct arena *arena)
{
    struct session session = { .command = command,
                               .args = args,
                               .launcher = { .socket = -1 },
                               .recorder = { .outputs = &session.outputs } };
    struct err err;

    args->request.command = command->name;
    args->request.sources = texts_split(arena, command->sources, ',');
    args->request.sections = sections_chosen(args, command_sections(command, arena), arena);
    args->request.capture = some_bool(KNOWN(args->capture));
    args->request.job_stdout_to_stderr = some_bool(texts_contain(args->outputs, "-"));
    if (!check_paths(&session, arena, &err))
        return console_fail(EXIT_USAGE, &err);

    session.reduction = reduction_new();

    int code = collect(&session, &err) ? deliver(&session) : console_fail(own_fault(args), &err);

    reduction_free(session.reduction);
    return code;
}
