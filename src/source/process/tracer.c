#include "source/process/tracer.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/worker.h"

/* The kernel maps no ring for an inherited event unless it is bound to a CPU, and copies each event at every
 * fork, for about 1 us. Past this many, tracing would distort the very jobs that it is for. */
#define MOST_TRACED_CPUS 128
#define MOST_EVENTS      4096
#define ALL_RINGS_BYTES  (256 * KIB)
#define SMALLEST_RING    (8 * KIB)
#define ATTACH_PASSES    2

struct ring {
    int fd;
    struct perf_event_mmap_page *page; /* NULL for a CPU that is offline */
};

struct warm_up {
    int fd;
    struct err err;
};

struct tracer {
    struct tree *tree;
    struct worker *worker;
    struct warm_up *warm_up;
    struct watch filling;  /* an epoll descriptor over the rings */
    const struct why *why; /* it is not tracing, or not everything */
    int passes;            /* of attaching, done so far; -1 until warm */
    size_t cpus, ring_bytes, page_bytes;
    struct ring rings[MOST_TRACED_CPUS];
    LIST(int) events;
    uint64_t lost;
};

static const struct why not_yet = { .state = NOT_COLLECTED,
                                    .reason = "the job ended before tracing could begin" };

static int open_event(struct perf_event_attr attr, int tid, int cpu)
{
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.exclude_kernel = attr.exclude_hv =
        true; /* needed for permission; the clock runs in the kernel too */
    return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_dummy(int tid)
{
    return open_event((struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY }, tid, -1);
}

static bool refused(struct err *err)
{
    err_format(err, errno, "perf_event_open: %m");
    if (state_from_errno(err->code) == DENIED)
        err->hint = "Set kernel.perf_event_paranoid to 2 or less; in a container, allow perf_event_open.";
    return false;
}

static bool open_first_event(int *fd, struct err *err)
{
    long cpus = sysconf(_SC_NPROCESSORS_CONF);

    if (cpus > MOST_TRACED_CPUS)
        return err_set(err, EOPNOTSUPP, "with %ld CPUs, tracing would slow every fork; the limit is %d", cpus,
                       MOST_TRACED_CPUS);
    *fd = open_dummy(0);
    return *fd >= 0 || refused(err);
}

bool tracer_probe(struct err *err)
{
    AUTO_FD int fd = -1;

    return open_first_event(&fd, err);
}

static void warm(void *data)
{
    struct warm_up *warm_up = data;

    open_first_event(&warm_up->fd, &warm_up->err);
}

static void release_warm_up(void *data)
{
    fd_close(&((struct warm_up *)data)->fd);
    free(data);
}

static void on_warm(void *self)
{
    struct tracer *tracer = self;

    if (tracer->warm_up->fd < 0)
        tracer->why = why_from_err(tracer->tree->env->arena, &tracer->warm_up->err);
    else
        tracer->passes = 0;
}

static void on_filling(void *self)
{
    struct tracer *tracer = self;
    struct epoll_event events[MOST_TRACED_CPUS];
    int count = epoll_wait(tracer->filling.fd, events, COUNT(events), 0);

    for (int i = 0; i < count; i++)
        if (events[i].events & EPOLLHUP) /* its task has gone; the ring is still drained at each tick */
            epoll_ctl(tracer->filling.fd, EPOLL_CTL_DEL, events[i].data.fd, NULL);
    tracer_drain(tracer);
}

struct tracer *tracer_start(struct tree *tree)
{
    struct tracer *tracer = must_calloc(1, sizeof *tracer);

    tracer->tree = tree;
    tracer->passes = -1;
    tracer->filling = (struct watch){ .fd = -1, .events = POLLIN, .ready = on_filling, .self = tracer };
    tracer->warm_up = must_calloc(1, sizeof *tracer->warm_up);
    tracer->warm_up->fd = -1;
    tracer->worker = worker_new(tree->env->loop, (struct worker_task){ .work = warm,
                                                                       .release = release_warm_up,
                                                                       .data = tracer->warm_up,
                                                                       .done = on_warm,
                                                                       .self = tracer });
    if (!worker_start(tracer->worker))
        tracer->why = why_new(tree->env->arena, FAILED, NULL, "cannot start a thread: %m");
    return tracer;
}

/* Attaching */

static void plan_rings(struct tracer *tracer)
{
    tracer->cpus = (size_t)CLAMP(sysconf(_SC_NPROCESSORS_CONF), 1, MOST_TRACED_CPUS);
    tracer->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    tracer->ring_bytes = MAX(SMALLEST_RING, tracer->page_bytes);
    while (2 * tracer->ring_bytes * tracer->cpus <= ALL_RINGS_BYTES)
        tracer->ring_bytes *= 2;
    tracer->filling.fd = epoll_create1(EPOLL_CLOEXEC);
    loop_add(tracer->tree->env->loop, &tracer->filling);
}

static bool route_to_ring(struct tracer *tracer, struct ring *ring, int fd, struct err *err)
{
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 || refused(err);

    void *page =
        mmap(NULL, tracer->page_bytes + tracer->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (page == MAP_FAILED) {
        err_format(err, errno, "cannot map a perf ring: %m");
        return err_hint(err, "Raise kernel.perf_event_mlock_kb or the locked-memory limit (ulimit -l).");
    }
    *ring = (struct ring){ .fd = fd, .page = page };
    epoll_ctl(tracer->filling.fd, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){ .events = EPOLLIN, .data.fd = fd });
    return true;
}

static bool keep_event(struct tracer *tracer, int fd)
{
    if (fd >= 0)
        *LIST_PUSH(tracer->tree->env->arena, &tracer->events) = fd;
    return fd >= 0;
}

static bool attach_to(struct tracer *tracer, int tid, struct err *err)
{
    const struct perf_event_attr attr = {
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .inherit = true,
        .inherit_stat = true,
        .comm = true,
        .task = true,
        .sample_id_all = true,
        .sample_type = PERF_SAMPLE_TIME,
        .watermark = true,
        .wakeup_watermark = (uint32_t)tracer->ring_bytes / 2,
    };
    struct rlimit files = { 0 };

    getrlimit(RLIMIT_NOFILE, &files);
    if (tracer->events.count + tracer->cpus >= MIN(files.rlim_cur / 2, MOST_EVENTS))
        return err_set(err, EMFILE, "the job had too many threads by the time that tracing could begin");
    /* Without an event that is not inherited, the kernel may swap a parent's events with its child's, and
     * that child's exit then reports no time. */
    if (!keep_event(tracer, open_dummy(tid)))
        return errno == ESRCH || refused(err);
    for (size_t cpu = 0; cpu < tracer->cpus; cpu++) {
        int fd = open_event(attr, tid, (int)cpu);

        if (keep_event(tracer, fd) ? !route_to_ring(tracer, &tracer->rings[cpu], fd, err)
                                   : errno != ENODEV && errno != ESRCH && !refused(err))
            return false;
    }
    return true;
}

bool tracer_is_warming(const struct tracer *tracer)
{
    return worker_busy(tracer->worker);
}

bool tracer_wants_tasks(const struct tracer *tracer)
{
    return tracer->passes >= 0 && tracer->passes < ATTACH_PASSES && !tracer->why;
}

void tracer_attach(struct tracer *tracer)
{
    struct thread *thread;
    struct err err;

    if (tracer->passes++ == 0)
        plan_rings(tracer);
    tracer_drain(tracer);
    TAILQ_FOREACH(thread, &tracer->tree->threads, link)
    {
        if (thread->traced || thread->ended || thread->process->inherited)
            continue;
        thread->traced = true;
        if (!attach_to(tracer, thread->tid, &err)) {
            tracer->why = why_from_err(tracer->tree->env->arena, &err);
            return;
        }
    }
}

/* Reading. The rings are not merged, so records of one process come in any order. */

union event {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent_pid, tid, parent_tid;
    } fork;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[16];
    } comm;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t cpu_ns;
    } read;
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost;
    uint64_t words[8]; /* the last one in the record is its time */
};

static void on_fork(struct tree *tree, const union event *event)
{
    if (event->fork.pid != event->fork.tid) {
        struct thread *thread = map_get(&tree->by_tid, event->fork.tid);

        if (thread)
            thread->traced = true;
        return;
    }

    const struct process *parent = map_get(&tree->by_pid, event->fork.parent_pid);
    struct process *process = tree_process(tree, (int)event->fork.pid);

    process->inherited = true;
    if (parent && !process->name[0])
        text_copy(process->name, sizeof process->name, parent->name);
}

static void on_rename(struct tree *tree, const union event *event)
{
    struct process *process = tree_process(tree, (int)event->comm.pid);
    uint64_t time_ns = event->words[event->header.size / sizeof(uint64_t) - 1];

    if (time_ns >= process->named_ns) {
        process->named_ns = time_ns;
        text_copy(process->name, sizeof event->comm.name, event->comm.name);
    }
}

static void on_event(struct tracer *tracer, const union event *event)
{
    struct process *process;

    if (event->header.type == PERF_RECORD_LOST) {
        tracer->lost += event->lost.count;
    } else if ((int)event->fork.pid <= 0) { /* already reaped, or in no namespace of ours */
        return;
    } else if (event->header.type == PERF_RECORD_FORK) {
        on_fork(tracer->tree, event);
    } else if (event->header.type == PERF_RECORD_COMM && event->comm.pid == event->comm.tid) {
        on_rename(tracer->tree, event);
    } else if (event->header.type == PERF_RECORD_READ && event->read.cpu_ns) {
        process = tree_process(tracer->tree, (int)event->read.pid);
        process->traced_cpu_ns = some_u64(process->traced_cpu_ns.value + event->read.cpu_ns);
    }
}

static void drain_ring(struct tracer *tracer, struct perf_event_mmap_page *page)
{
    const uint64_t *words = (const void *)((const char *)page + tracer->page_bytes);
    size_t wrap = tracer->ring_bytes / sizeof *words - 1;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;

    while (tail < head) {
        union event event = { .words = { words[tail / sizeof *words & wrap] } };
        size_t size = event.header.size;

        /* An exiting task writes to every CPU's ring from its own CPU, which the kernel does not guard. */
        if (size < 3 * sizeof *words || size % sizeof *words || size > sizeof event || size > head - tail) {
            tracer->lost++;
            break;
        }
        for (size_t i = 1; i < size / sizeof *words; i++)
            event.words[i] = words[(tail / sizeof *words + i) & wrap];
        on_event(tracer, &event);
        tail += size;
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

void tracer_drain(struct tracer *tracer)
{
    for (size_t cpu = 0; cpu < tracer->cpus; cpu++)
        if (tracer->rings[cpu].page)
            drain_ring(tracer, tracer->rings[cpu].page);
}

struct opt_u64 tracer_lost_events(const struct tracer *tracer)
{
    if (tracer && tracer->why)
        return MISSING(opt_u64, tracer->why);
    return tracer && tracer->passes > 0 ? some_u64(tracer->lost) : MISSING(opt_u64, &not_yet);
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    for (size_t cpu = 0; cpu < tracer->cpus; cpu++)
        if (tracer->rings[cpu].page)
            munmap(tracer->rings[cpu].page, tracer->page_bytes + tracer->ring_bytes);
    for (size_t i = 0; i < tracer->events.count; i++)
        fd_close(&tracer->events.items[i]);
    loop_remove(tracer->tree->env->loop, &tracer->filling);
    fd_close(&tracer->filling.fd);
    worker_free(tracer->worker);
    free(tracer);
}
