#include "source/cuda/ebpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/embed.h"
#include "source/cuda/ebpf/sites.h"

EMBED(cuda_probes, "probes.bpf.o");

/* BPF_TRACE_UPROBE_MULTI and its attributes, which came with Linux 6.6 and so may not be in the headers. One
 * link holds all the probes: removing them one by one takes seconds. */
enum { UPROBE_MULTI = 48, UPROBE_MULTI_RETURN = 1 };
struct multi_link {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags;
};

#define KERNEL_HINT "It needs Linux 6.6 or later, with BTF and uprobes. For a command, use --backend preload."

static bool refused(struct err *err, const char *what)
{
    if (errno == EPERM || errno == EACCES) {
        err_format(err, EPERM, "eBPF cannot %s: %m", what);
        return err_hint(err, "Run it as root, or trace a command with --backend preload.");
    }
    err_format(err, ENOTSUP, "eBPF cannot %s: %s", what, strerror(errno));
    return err_hint(err, KERNEL_HINT);
}

static struct bpf_program *part(const struct program *program, const char *name)
{
    return bpf_object__find_program_by_name(program->object, name);
}

static bool keep_link(struct program *program, int fd)
{
    if (fd >= 0)
        *LIST_PUSH(program->arena, &program->links) = fd;
    return fd >= 0;
}

static bool watch(struct program *program, const char *tracepoint, const char *name)
{
    return keep_link(program, bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(part(program, name))));
}

/* The kernel maps the data twice over, so an event that wraps is still in one piece. */
static size_t producer_bytes(void)
{
    return (size_t)getpagesize() + 2 * (size_t)RING_BYTES;
}

static bool map_ring(struct program *program)
{
    int fd = bpf_object__find_map_fd_by_name(program->object, "ring"), page = getpagesize();
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (consumer == MAP_FAILED)
        return false;
    program->consumed = consumer;

    void *producer = mmap(NULL, producer_bytes(), PROT_READ, MAP_SHARED, fd, page);

    if (producer == MAP_FAILED)
        return false;
    program->produced = producer;
    program->ring = (const char *)producer + page;
    return true;
}

bool program_load(struct program *program, struct arena *arena, uint64_t pid_namespace, struct err *err)
{
    libbpf_set_print(NULL);
    *program = (struct program){
        .arena = arena,
        .object =
            bpf_object__open_mem(cuda_probes, (uintptr_t)cuda_probes_end - (uintptr_t)cuda_probes, NULL),
    };
    if (!program->object)
        return refused(err, "read its program");
    bpf_program__set_expected_attach_type(part(program, "on_entry"), (enum bpf_attach_type)UPROBE_MULTI);
    bpf_program__set_expected_attach_type(part(program, "on_return"), (enum bpf_attach_type)UPROBE_MULTI);
    if (bpf_object__load(program->object))
        return refused(err, "load its program");
    program->traced_fd = bpf_object__find_map_fd_by_name(program->object, "traced");
    program->shared_fd = bpf_object__find_map_fd_by_name(program->object, "shared");
    if (!map_ring(program) ||
        bpf_map_update_elem(program->shared_fd, &(uint32_t){ 0 },
                            &(struct probe_shared){ .pid_namespace = pid_namespace }, 0))
        return refused(err, "set up its maps");
    if (!watch(program, "sched_process_exit", "on_exit") ||
        !watch(program, "sched_process_exec", "on_exec") || !watch(program, "sched_process_fork", "on_fork"))
        return refused(err, "follow processes");
    return true;
}

void program_close(struct program *program)
{
    while (program->links.count)
        close(program->links.items[--program->links.count]);
    if (program->consumed)
        munmap((void *)program->consumed, getpagesize());
    if (program->produced)
        munmap((void *)program->produced, producer_bytes());
    bpf_object__close(program->object);
}

static bool place(struct program *program, const char *name, struct multi_link link)
{
    link.program_fd = bpf_program__fd(part(program, name));
    return keep_link(program, (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link));
}

bool program_probe(struct program *program, int driver_fd, struct err *err)
{
    struct probe_sites sites;
    char path[32];

    if (!probe_sites_find(driver_fd, &sites, err))
        return false;
    snprintf(path, sizeof path, "/proc/self/fd/%d", driver_fd);

    struct multi_link entries = { .attach_type = UPROBE_MULTI,
                                  .path = (uintptr_t)path,
                                  .offsets = (uintptr_t)sites.offsets,
                                  .cookies = (uintptr_t)sites.cookies,
                                  .count = sites.count };
    struct multi_link returns = entries;

    /* Returns go first, or a call that began between the two would seem never to end. */
    returns.flags = UPROBE_MULTI_RETURN;
    return (place(program, "on_return", returns) && place(program, "on_entry", entries)) ||
           refused(err, "place its probes");
}

bool program_follow(const struct program *program, int pid)
{
    return bpf_map_update_elem(program->traced_fd, &pid, &(uint32_t){ 0 }, BPF_NOEXIST) == 0 ||
           errno == EEXIST;
}

int program_next_pid(const struct program *program, int pid)
{
    int next = 0;

    return bpf_map_get_next_key(program->traced_fd, &pid, &next) == 0 ? next : 0;
}

/* libbpf's reader goes on until the ring is empty, which a busy job can put off for ever. */
bool program_read(const struct program *program, struct event_visitor visitor)
{
    uint64_t at = *program->consumed, end = *program->produced;

    while (at < end) {
        const char *header = program->ring + at % RING_BYTES;
        const struct probe_named_event *named = (const void *)(header + BPF_RINGBUF_HDR_SZ);
        uint32_t length = atomic_load((_Atomic uint32_t *)header);

        if (length & BPF_RINGBUF_BUSY_BIT)
            return false;
        visitor.visit(visitor.self, (const void *)named,
                      length == sizeof *named && *named->name ? named->name : NULL);
        at += BPF_RINGBUF_HDR_SZ + length;
        atomic_store_explicit(program->consumed, at, memory_order_release);
    }
    return true;
}

uint64_t program_lost(const struct program *program)
{
    struct probe_shared shared = { 0 };

    bpf_map_lookup_elem(program->shared_fd, &(uint32_t){ 0 }, &shared);
    return shared.lost;
}
