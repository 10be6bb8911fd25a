#include "target/agent/job_pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"

#define PIECE_BYTES        (64 * KIB)
#define MOST_BACKLOG_BYTES (256 * KIB)
/* A pipe holds no more than this. A daemon that outlives the job could go on writing for ever. */
#define LAST_PIECES 16

static void close_pipe(struct job_pipe *pipe)
{
    fd_close(&pipe->watch.fd);
    pipe->watch.events = 0;
}

static bool send_piece(struct job_pipe *pipe)
{
    AUTO_ARENA struct arena arena = { 0 };
    char bytes[PIECE_BYTES];
    ssize_t got = read(pipe->watch.fd, bytes, sizeof bytes);

    if (got == 0)
        close_pipe(pipe);
    if (got > 0)
        CHANNEL_SEND(pipe->all->channel, job_bytes, .descriptor = (uint64_t)(pipe - pipe->all->pipes),
                     .hex = hex_from_bytes(&arena, bytes, (size_t)got));
    return got > 0;
}

static void on_output(void *self)
{
    struct job_pipe *pipe = self;
    const struct channel *channel = pipe->all->channel;

    send_piece(pipe);
    if (channel_is_open(channel) && channel->outbox.length > MOST_BACKLOG_BYTES)
        pipe->watch.events = 0;
}

static void on_room(void *self)
{
    struct job_pipe *pipe = self;
    struct buf *input = &pipe->all->input;
    ssize_t written = write(pipe->watch.fd, input->data, input->length);

    if (written < 0 && errno != EAGAIN)
        close_pipe(pipe);
    if (written > 0)
        buf_drop_front(input, (size_t)written);
    if (input->length == 0) {
        pipe->watch.events = 0;
        CHANNEL_SEND(pipe->all->channel, input_wanted, .most_bytes = PIECE_BYTES);
    }
}

bool job_pipes_make(struct job_pipes *pipes, struct err *err)
{
    for (int fd = 0; fd < (int)COUNT(pipes->pipes); fd++) {
        bool input = fd == STDIN_FILENO;
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) != 0)
            return err_set(err, errno, "cannot make the job's pipes: %m");
        dup2(ends[!input], fd);
        close(ends[!input]);
        fcntl(ends[input], F_SETFL, O_NONBLOCK);
        pipes->pipes[fd] = (struct job_pipe){
            .watch = { .fd = ends[input], .ready = input ? on_room : on_output, .self = &pipes->pipes[fd] },
            .all = pipes,
        };
    }
    return true;
}

void job_pipes_start(struct job_pipes *pipes, struct channel *channel)
{
    pipes->channel = channel;
    for (size_t i = 0; i < COUNT(pipes->pipes); i++)
        loop_add(channel->loop, &pipes->pipes[i].watch);
    job_pipes_resume(pipes);
    CHANNEL_SEND(channel, input_wanted, .most_bytes = PIECE_BYTES);
}

void job_pipes_put(struct job_pipes *pipes, const struct job_bytes *bytes)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct job_pipe *pipe = &pipes->pipes[MIN(bytes->descriptor, STDERR_FILENO)];
    size_t length;
    const uint8_t *data = hex_to_bytes(&arena, bytes->hex, &length);

    if (!data || !length) {
        close_pipe(pipe);
    } else if (bytes->descriptor == STDIN_FILENO && pipe->watch.fd >= 0) {
        buf_add(&pipes->input, data, length);
        pipe->watch.events = POLLOUT;
    }
}

void job_pipes_resume(struct job_pipes *pipes)
{
    for (size_t i = STDOUT_FILENO; pipes->channel && i < COUNT(pipes->pipes); i++)
        pipes->pipes[i].watch.events = pipes->pipes[i].watch.fd >= 0 ? POLLIN : 0;
}

void job_pipes_close(struct job_pipes *pipes, struct loop *loop)
{
    for (size_t i = 0; i < COUNT(pipes->pipes); i++) {
        for (int piece = 0; pipes->channel && i != STDIN_FILENO && piece < LAST_PIECES; piece++)
            if (!send_piece(&pipes->pipes[i]))
                break;
        close_pipe(&pipes->pipes[i]);
        loop_remove(loop, &pipes->pipes[i].watch);
    }
    buf_release(&pipes->input);
}
