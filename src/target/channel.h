/* Records in both directions over two descriptors, without ever blocking. It can start with lines of text,
 * for talking to a shell. */
#pragma once

#include "base/buf.h"
#include "base/loop.h"
#include "recording/encoder.h"
#include "recording/reader.h"

/* Any of these may close the channel, but not release it. */
struct channel_owner {
    void (*line)(void *self, const char *line); /* NULL when records come from the start */
    void (*record)(void *self, const struct record *record);
    void (*drained)(void *self); /* all that was sent is written; optional */
    /* `cause` is NULL at a plain end of input. */
    void (*ended)(void *self, const char *cause);
    void *self;
};

struct channel {
    struct loop *loop;
    struct channel_owner owner;
    struct watch in, out;
    uint64_t heard_ns, moved_ns; /* when bytes last came, and last went */

    struct buf text; /* the start of a line */
    struct reader *reader;

    const char *lent;
    size_t lent_bytes;
    struct buf outbox;
    struct encoder *encoder;
};

/* Takes over both descriptors. The channel must stay in place until it is closed. */
void channel_open(struct channel *channel, struct loop *loop, int in, int out, struct channel_owner owner);
/* From a `line` call: records follow that line. */
void channel_expect_records(struct channel *channel);

void channel_send_line(struct channel *channel, const char *line);
/* Sends bytes that outlive the channel, without copying them, before anything else that is waiting. */
void channel_lend(struct channel *channel, const void *bytes, size_t length);
/* A record goes once a block is full, or with the next flush. */
void channel_put(struct channel *channel, const struct record *record);
void channel_flush(struct channel *channel);

#define CHANNEL_SEND(channel, type, ...)                                             \
    (channel_put(channel, &(struct record){ .schema = &type##_schema,                \
                                            .time_ns = clock_now_ns(),               \
                                            .row = &(struct type){ __VA_ARGS__ } }), \
     channel_flush(channel))

static inline bool channel_is_open(const struct channel *channel)
{
    return channel->loop;
}

/* Both do nothing the second time, or to a channel that is all zero. */
void channel_close(struct channel *channel);
void channel_release(struct channel *channel);
