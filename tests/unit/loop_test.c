#include <unistd.h>

#include "base/fd.h"
#include "base/loop.h"
#include "check.h"

struct probe {
    struct watch watch;
    struct loop *loop;
    struct watch *removes; /* when called */
    int calls;
};

static void on_ready(void *self)
{
    struct probe *probe = self;

    probe->calls++;
    if (probe->removes)
        loop_remove(probe->loop, probe->removes);
}

static void add_probe(struct loop *loop, struct probe *probe, int fd, uint64_t due_ns)
{
    probe->loop = loop;
    probe->watch =
        (struct watch){ .fd = fd, .events = POLLIN, .due_ns = due_ns, .ready = on_ready, .self = probe };
    loop_add(loop, &probe->watch);
}

TEST(only_the_earliest_deadline_fires_and_not_before_its_time)
{
    struct loop loop = { 0 };
    struct probe soon = { 0 }, late = { 0 };
    uint64_t due_ns = clock_now_ns() + 5 * NS_PER_MS;

    add_probe(&loop, &late, -1, due_ns + 600 * NS_PER_S);
    add_probe(&loop, &soon, -1, due_ns);
    loop_turn(&loop);
    assert_true(clock_now_ns() >= due_ns);
    assert_int_equal(soon.calls, 1);
    assert_int_equal(late.calls, 0);
    loop_release(&loop);
}

TEST(a_watch_removed_by_a_callback_is_not_called)
{
    struct loop loop = { 0 };
    struct probe first = { 0 }, second = { .removes = &first.watch };
    int ends[2];

    first.removes = &second.watch;
    assert_int_equal(pipe(ends), 0);
    assert_true(fd_write_all(ends[1], "x", 1));
    add_probe(&loop, &first, ends[0], 0);
    add_probe(&loop, &second, ends[0], 0);
    loop_turn(&loop);
    assert_int_equal(first.calls + second.calls, 1);
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    loop_release(&loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_earliest_deadline_fires_and_not_before_its_time),
        cmocka_unit_test(a_watch_removed_by_a_callback_is_not_called),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
