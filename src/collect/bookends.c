#include "collect/bookends.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/fd.h"

void bookend_open(struct sink sink, struct root root)
{
    struct utsname system = { 0 };
    struct err err;
    char boot_id[64];
    bool booted = root_read(root, "proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id, &err);

    uname(&system);

    struct opening opening = { .host = system.nodename,
                               .boot_id = some_text(booted ? boot_id : NULL),
                               .wall_clock_ns = clock_read_ns(CLOCK_REALTIME),
                               .version = RIGPROF_VERSION };

    SINK_PUT(sink, opening, clock_now_ns(), &opening);
}

void bookend_fail(struct sink sink, const char *kind, const struct err *err)
{
    struct failure failure = { .kind = kind, .message = err->text, .remedy = some_text(err->hint) };

    SINK_PUT(sink, failure, clock_now_ns(), &failure);
}

/* Not getrusage(), whose peak is inherited from whoever started rigprof. */
static struct opt_u64 own_peak_rss(void)
{
    AUTO_FD int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    char text[4096];

    if (fd < 0 || !fd_reread(fd, text, sizeof text))
        return (struct opt_u64){ .state = FAILED };

    struct opt_u64 peak = scan_keyed_u64(text, "VmHWM");

    peak.value *= KIB;
    return peak;
}

void bookend_close(struct sink sink, int launcher_pid)
{
    struct closing closing = { .peak_rss_bytes = own_peak_rss(),
                               .cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) };
    clockid_t launcher_clock;

    if (launcher_pid && clock_getcpuclockid(launcher_pid, &launcher_clock) == 0)
        closing.cpu_ns += clock_read_ns(launcher_clock);
    SINK_PUT(sink, closing, clock_now_ns(), &closing);
}
