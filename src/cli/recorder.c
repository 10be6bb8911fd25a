#include "cli/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/whole_file.h"
#include "cli/console.h"

static void add_tape(struct recorder *recorder, const char *path)
{
    for (size_t i = 0; path && i < recorder->spared.count; i++)
        if (paths_meet(recorder->spared.items[i], path))
            return;

    struct tape *tape = LIST_PUSH(recorder->outputs->arena, &recorder->tapes);

    tape->path = path;
    tape->fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666) : STDOUT_FILENO;
    if (tape->fd < 0)
        err_format(&tape->err, errno, "%m");
    else
        tape->writer = writer_new(tape->fd);
}

static void put_all(const struct recorder *recorder, const struct record *record)
{
    for (size_t i = 0; i < recorder->tapes.count; i++)
        if (recorder->tapes.items[i].writer)
            writer_put(recorder->tapes.items[i].writer, record);
}

/* A second recording of one host and command does not replace the first. */
static const char *name_in_folder(const struct outputs *outputs, const char *folder, const char *host,
                                  const char *command)
{
    struct texts taken = { .items = outputs->written.items, .count = outputs->written.count };
    const char *path = outputs_name(outputs, folder, host, command, ".rig");

    for (unsigned copy = 2; texts_contain(taken, path); copy++)
        path = outputs_name(outputs, folder, host, command, arena_printf(outputs->arena, "_%u.rig", copy));
    return path;
}

static void start(struct recorder *recorder, const struct request *request)
{
    const struct outputs *outputs = recorder->outputs;
    const struct opt_text *format = &outputs->args->format;

    for (size_t i = 0; i < outputs->destinations.count; i++) {
        const struct destination *to = &outputs->destinations.items[i];

        if (to->folder)
            add_tape(recorder, name_in_folder(outputs, to->path, recorder->opening->host, request->command));
        else if (!to->format)
            add_tape(recorder, to->path);
    }
    if (KNOWN(*format) && text_is(format->value, "rig"))
        add_tape(recorder, NULL);
    recorder->started = true;
    put_all(recorder, &(struct record){ .schema = &opening_schema,
                                        .time_ns = recorder->opened_ns,
                                        .row = recorder->opening });
}

void recorder_put(struct recorder *recorder, const struct record *record)
{
    if (!recorder->opening && record->schema == &opening_schema) {
        recorder->opening = schema_copy_row(record->schema, record->row, recorder->outputs->arena);
        recorder->opened_ns = record->time_ns;
    }
    if (!recorder->started && recorder->opening && record->schema == &request_schema)
        start(recorder, record->row);
    put_all(recorder, record);
}

void recorder_flush(struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->tapes.count; i++) {
        struct tape *tape = &recorder->tapes.items[i];
        struct err err;

        if (!tape->err.code && !writer_flush(tape->writer, &err))
            tape->err = err;
    }
}

static void close_tape(struct tape *tape, bool whole)
{
    struct err err;

    if (!tape->err.code && !(whole ? writer_finish : writer_flush)(tape->writer, &err))
        tape->err = err;
    if (tape->writer)
        writer_free(tape->writer);
    if (tape->path && tape->fd >= 0 && close(tape->fd) != 0 && !tape->err.code)
        err_format(&tape->err, errno, "%m");
}

bool recorder_close(struct recorder *recorder, bool whole)
{
    struct outputs *outputs = recorder->outputs;
    bool written = true;

    for (size_t i = 0; i < recorder->tapes.count; i++) {
        struct tape *tape = &recorder->tapes.items[i];

        close_tape(tape, whole);
        if (tape->err.code)
            console_say("cannot write %s: %s", tape->path ? tape->path : "to standard output",
                        strerror(tape->err.code));
        else if (tape->path)
            *LIST_PUSH(outputs->arena, &outputs->written) = tape->path;
        written &= !tape->err.code;
    }
    outputs->print_anyway |= !written;
    return written;
}
