#include "analysis/run.h"

#include "analysis/events.h"
#include "analysis/gpus.h"
#include "analysis/overhead.h"
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/measure.h"
#include "cli/remote.h"
#include "cli/shared_options.h"

/* clang-format off */
static const struct option options[] = {
    { .name = "label", .kind = OPTION_TEXT, .metavar = "TEXT", ARG(request.label),
      .help = "Name the run. Without it, the name is the program's." },
    { .name = "timeout", .kind = OPTION_DURATION, .metavar = "TIME", ARG(request.timeout_ns),
      .least = NS_PER_MS,
      .help = "End the job and all that it started after this long. SIGKILL follows SIGTERM by 2 s." },
    { .name = "interval", .kind = OPTION_DURATION, .metavar = "TIME", ARG(request.interval_ns),
      .least = NS_PER_MS, .most = 3600 * NS_PER_S,
      .help = "Time between samples. Without it, this grows with the job's age, from 4 to 92 ms." },
    { .name = "append", .kind = OPTION_PATH, .metavar = "FILE.csv", ARG(append),
      .help = "Add the result row to a history. Several runs may do so at once." },
    { .name = "artifact", .kind = OPTION_PATH, .metavar = "PATH", ARG(request.artifact),
      .help = "Report the size of this file or folder after the run." },
    { .name = "events", .kind = OPTION_COUNT, .metavar = "N", ARG(request.events),
      .help = "How many events the job processes. Without it, the event file says." },
    { .name = "event-json", .kind = OPTION_PATH, .metavar = "PATH", ARG(request.event_json),
      .help = "Where the job writes its event file. Without it, in a temporary folder. The job finds the "
              "path in RIGPROF_EVENT_JSON." },
    { .name = "instrumentation", .kind = OPTION_TEXT, .metavar = "NAME", ARG(request.instrumentation),
      .help = "Warn if this instrumentation leaves no peak in the event file." },
};
/* clang-format on */
static const struct option_group job_options = OPTION_GROUP("The job", options);

const struct command run_command = {
    .name = "run",
    .group = "A job",
    .summary = "Time a command, and say why it took that long",
    .usage = "-- COMMAND [ARGUMENT...]",
    .about = "Runs the command and watches every process and thread that it starts. The verdict says what "
             "held the job back, with the evidence and what to try. It needs no root and no hardware "
             "counters.\n"
             "The job keeps the terminal, stdin, stdout and stderr, and the result goes to stderr. The exit "
             "code is the job's, or 128 + signal; 124 if it timed out, 125 if rigprof failed, 126 if it "
             "could not be run and 127 if it was not found.",
    .examples = { "rigprof run -- python3 train.py", "rigprof run -o report.html -o build.rig -- make -j8",
                  "rigprof run -f json -o - -- ./simulate | jq .verdict",
                  "rigprof run --label nightly --append history.csv -- ./simulate" },
    .operands = OPERANDS_JOB,
    .options = { &job_options, &format_options, &output_options, &remote_options, &general_options },
    .sources = "tree,surroundings,event_file,artifact,gpu_of_job",
    .analyses = { &run_analysis, &events_analysis, &gpus_analysis, &overhead_analysis },
    .summarised = true,
    .main = measure_main,
};
