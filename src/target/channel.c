#include "target/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"

#define LONGEST_LINE_BYTES (4 * KIB)
#define MOST_WAITING_BYTES (64 * MIB)

static void end(struct channel *channel, const char *cause)
{
    channel_close(channel);
    channel->owner.ended(channel->owner.self, cause);
}

/* Gives how many bytes were lines. */
static size_t take_lines(struct channel *channel, const char *bytes, size_t length)
{
    size_t used = 0;

    while (used < length && !channel->reader && channel_is_open(channel)) {
        const char *newline = memchr(bytes + used, '\n', length - used);
        size_t piece = newline ? (size_t)(newline - bytes) - used : length - used;

        buf_add(&channel->text, bytes + used, MIN(piece, LONGEST_LINE_BYTES - channel->text.length));
        used += piece + (newline != NULL);
        if (newline) {
            channel->owner.line(channel->owner.self, buf_text(&channel->text));
            buf_clear(&channel->text);
        }
    }
    return used;
}

static void on_input(void *self)
{
    struct channel *channel = self;
    char bytes[32 * KIB];
    ssize_t got = read(channel->in.fd, bytes, sizeof bytes);
    const struct record *record;
    struct err err;

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            end(channel, NULL);
        return;
    }
    channel->heard_ns = clock_now_ns();

    size_t lines = take_lines(channel, bytes, (size_t)got);

    if (lines == (size_t)got || !channel_is_open(channel))
        return;
    if (!reader_add(channel->reader, bytes + lines, (size_t)got - lines, &err))
        end(channel, err.text);
    while (channel_is_open(channel) && (record = reader_next(channel->reader)))
        channel->owner.record(channel->owner.self, record);
}

/* Gives how many bytes are done with. A peer that reads no more is noticed where its input ends. */
static size_t write_some(struct channel *channel, const char *bytes, size_t length)
{
    ssize_t written = length ? write(channel->out.fd, bytes, length) : 0;

    if (written > 0)
        channel->moved_ns = clock_now_ns();
    return written >= 0 ? (size_t)written : errno == EAGAIN ? 0 : length;
}

static void write_waiting(struct channel *channel)
{
    size_t written = write_some(channel, channel->lent, channel->lent_bytes);

    channel->lent = written ? channel->lent + written : channel->lent;
    channel->lent_bytes -= written;
    if (!channel->lent_bytes && channel->outbox.length)
        buf_drop_front(&channel->outbox, write_some(channel, channel->outbox.data, channel->outbox.length));
    channel->out.events = channel->lent_bytes || channel->outbox.length ? POLLOUT : 0;
    if (channel->outbox.length > MOST_WAITING_BYTES)
        channel->out.due_ns = clock_now_ns();
}

static void on_room(void *self)
{
    struct channel *channel = self;

    write_waiting(channel);
    if (channel->outbox.length > MOST_WAITING_BYTES)
        end(channel, "the other end has stopped reading");
    else if (!channel->out.events && channel->owner.drained)
        channel->owner.drained(channel->owner.self);
}

void channel_open(struct channel *channel, struct loop *loop, int in, int out, struct channel_owner owner)
{
    *channel = (struct channel){ .loop = loop,
                                 .owner = owner,
                                 .in = { .fd = in, .events = POLLIN, .ready = on_input, .self = channel },
                                 .out = { .fd = out, .ready = on_room, .self = channel },
                                 .heard_ns = clock_now_ns() };
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    loop_add(loop, &channel->in);
    loop_add(loop, &channel->out);
    if (!owner.line)
        channel_expect_records(channel);
}

void channel_expect_records(struct channel *channel)
{
    channel->reader = reader_new();
}

void channel_send_line(struct channel *channel, const char *line)
{
    buf_printf(&channel->outbox, "%s\n", line);
    write_waiting(channel);
}

void channel_lend(struct channel *channel, const void *bytes, size_t length)
{
    channel->lent = bytes;
    channel->lent_bytes = length;
    write_waiting(channel);
}

void channel_put(struct channel *channel, const struct record *record)
{
    if (!channel_is_open(channel))
        return;
    if (!channel->encoder)
        channel->encoder = encoder_new(&channel->outbox);
    if (encoder_put(channel->encoder, record))
        write_waiting(channel);
}

void channel_flush(struct channel *channel)
{
    if (channel_is_open(channel) && channel->encoder) {
        encoder_flush(channel->encoder);
        write_waiting(channel);
    }
}

void channel_close(struct channel *channel)
{
    if (!channel_is_open(channel))
        return;
    loop_remove(channel->loop, &channel->in);
    loop_remove(channel->loop, &channel->out);
    fd_close(&channel->in.fd);
    fd_close(&channel->out.fd);
    channel->loop = NULL;
}

void channel_release(struct channel *channel)
{
    channel_close(channel);
    reader_free(channel->reader);
    encoder_free(channel->encoder);
    buf_release(&channel->text);
    buf_release(&channel->outbox);
    *channel = (struct channel){ 0 };
}
