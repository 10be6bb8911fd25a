#include "action/launch/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/fd.h"

/* rigprof's own are those marked close-on-exec, and it has opened few yet. If the launcher kept the far end
 * of one of the job's pipes, the job would never see it close. */
static void close_own_descriptors(int kept)
{
    for (int fd = STDERR_FILENO + 1; fd < kept + 32; fd++)
        if (fd != kept && fcntl(fd, F_GETFD) == FD_CLOEXEC)
            close(fd);
}

bool launcher_fork(struct launcher *launcher, const struct identity *owner, struct err *err)
{
    int ends[2];

    *launcher = (struct launcher){ .socket = -1 };
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, errno, "cannot start the launcher: %m");

    int pid = fork();

    if (pid == 0) {
        close_own_descriptors(ends[1]);
        if (owner && !identity_assume(owner))
            _exit(1);
        launcher_serve(ends[1]);
    }
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return err_set(err, errno, "cannot start the launcher: %m");
    }
    *launcher = (struct launcher){ .pid = pid, .socket = ends[0], .uid = owner ? owner->uid : geteuid() };
    return true;
}

void launcher_dismiss(struct launcher *launcher)
{
    fd_close(&launcher->socket);
    if (launcher->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(launcher->pid, NULL, 0));
    launcher->pid = 0;
}

static void add_texts(struct buf *buf, struct texts texts)
{
    for (size_t i = 0; i < texts.count; i++)
        buf_add(buf, texts.items[i], strlen(texts.items[i]) + 1);
}

bool launcher_hold(const struct launcher *launcher, struct job_plan plan, int *pid, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    struct news news;

    add_texts(&text, plan.words);
    add_texts(&text, plan.variables);
    launcher_order(launcher, (struct order){ .kind = ORDER_HOLD,
                                             .words = plan.words.count,
                                             .variables = plan.variables.count,
                                             .text_bytes = text.length,
                                             .timeout_ns = plan.timeout_ns,
                                             .stdout_to_stderr = plan.stdout_to_stderr,
                                             .ends_with_collector = plan.ends_with_collector });
    if (!fd_write_all(launcher->socket, text.data, text.length))
        return err_set(err, errno, "cannot reach the launcher: %m");
    if (!launcher_hear(launcher, &news, err))
        return false;
    *pid = news.pid;
    return news.kind == NEWS_HELD || err_set(err, news.code, "cannot fork the job: %m");
}

void launcher_order(const struct launcher *launcher, struct order order)
{
    TEMP_FAILURE_RETRY(send(launcher->socket, &order, sizeof order, MSG_NOSIGNAL));
}

bool launcher_hear(const struct launcher *launcher, struct news *news, struct err *err)
{
    return fd_read_all(launcher->socket, news, sizeof *news) == sizeof *news ||
           err_set(err, EPIPE, "the launcher was killed, so the job's end could not be seen");
}

void launcher_stop_with_job(const struct launcher *launcher)
{
    struct pollfd later_news = { .fd = launcher->socket, .events = POLLIN };
    sigset_t stop;

    /* The launcher writes its news and then sends SIGCONT, which discards a pending stop. So either the poll
     * sees that the job has moved on, or that signal undoes this one. */
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    if (poll(&later_news, 1, 0) != 0) {
        sigtimedwait(&stop, NULL, &(struct timespec){ 0 });
        return;
    }
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}
