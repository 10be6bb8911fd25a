#include "cli/exit_code.h"

#include "cli/console.h"

int exit_code_own_fault(const struct request *request)
{
    return request->job.count ? EXIT_OWN_FAULT : EXIT_FAILED;
}

static int code_of_one(struct outcome outcome, const struct request *request, int stop_signal)
{
    static const struct {
        const char *kind;
        int code;
    } failures[] = {
        { .kind = FAILURE_UNREACHABLE, .code = EXIT_FAILED },
        { .kind = FAILURE_USAGE, .code = EXIT_USAGE },
        { .kind = FAILURE_UNMEASURABLE, .code = EXIT_UNMEASURABLE },
        { .kind = FAILURE_NOT_FOUND, .code = EXIT_NOT_FOUND },
        { .kind = FAILURE_NOT_EXECUTABLE, .code = EXIT_NOT_EXECUTABLE },
    };

    for (size_t i = 0; outcome.failure && i < COUNT(failures); i++)
        if (text_is(outcome.failure->kind, failures[i].kind))
            return failures[i].code;
    if (outcome.failure && stop_signal && request->job.count &&
        text_is(outcome.failure->kind, FAILURE_CUT_SHORT))
        return 128 + stop_signal;
    if (outcome.failure)
        return exit_code_own_fault(request);
    if (!outcome.job_end)
        return EXIT_DONE;
    return outcome.job_end->timed_out ? EXIT_TIMED_OUT : (int)MIN(outcome.job_end->returncode, UINT8_MAX);
}

int exit_code_of(const struct gathering *hosts, const struct request *request, int stop_signal)
{
    size_t count = hosts->reductions.count, failed = 0;
    int code = EXIT_DONE;

    for (size_t i = 0; i < count; i++) {
        code = code_of_one(reduction_outcome(hosts->reductions.items[i]), request, stop_signal);
        failed += code != EXIT_DONE;
    }
    if (count == 1)
        return code;
    return failed == 0 ? EXIT_DONE : failed < count ? EXIT_SOME_FAILED : EXIT_FAILED;
}

void exit_say_failures(const struct gathering *hosts)
{
    const char *said_remedy = "";

    for (size_t i = 0; i < hosts->reductions.count; i++) {
        const struct report *report = hosts->document.reports[i];
        struct outcome outcome = reduction_outcome(hosts->reductions.items[i]);

        if (!report->error || !outcome.failure) /* one that was cut short has a finding to say so */
            continue;
        console_say("%s%s%s", outcome.remote ? report->host : "", outcome.remote ? ": " : "", report->error);
        if (KNOWN(outcome.failure->remedy) && !text_is(said_remedy, outcome.failure->remedy.value))
            console_say("%s", said_remedy = outcome.failure->remedy.value);
    }
}
