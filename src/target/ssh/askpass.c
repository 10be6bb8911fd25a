#include "target/ssh/askpass.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/map.h"
#include "base/number.h"
#include "base/root.h"
#include "base/text.h"

#define MESSAGE_BYTES 2048

/* Abstract, so that nothing is left behind. Anyone can connect to it, so each end checks the other. */
static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    text_copy(address.sun_path + 1, sizeof address.sun_path - 1, name);
    return address;
}

/* 0 for another user's process. */
static int peer_of(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
                   peer.uid == geteuid()
               ? peer.pid
               : 0;
}

static int parent_of(int pid)
{
    char path[32];
    struct buf status = { 0 };
    struct root root;
    struct err err;

    snprintf(path, sizeof path, "proc/%d/status", pid);

    bool known = root_open(&root, NULL, &err) && root_read_all(root, path, &status, &err);
    int parent = known ? (int)scan_keyed_u64(buf_text(&status), "PPid").value : 0;

    root_close(&root);
    buf_release(&status);
    return parent;
}

static void on_connection(void *self)
{
    const struct askpass *askpass = self;
    AUTO_FD int fd = accept4(askpass->watch.fd, NULL, NULL, SOCK_CLOEXEC);
    int peer = fd < 0 ? 0 : peer_of(fd);
    char prompt[MESSAGE_BYTES] = { 0 };

    if (!peer || poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 2000) != 1 ||
        recv(fd, prompt, sizeof prompt - 1, 0) <= 0)
        return;

    struct question question = { .prompt = prompt,
                                 .session = getsid(peer),
                                 .direct = parent_of(peer) == getsid(peer) };
    const char *answer = askpass->answer(askpass->self, &question);

    if (answer)
        send(fd, answer, strlen(answer) + 1, MSG_NOSIGNAL);
}

bool askpass_listen(struct askpass *askpass, struct err *err)
{
    snprintf(askpass->name, sizeof askpass->name, "rigprof-%d-%016" PRIx64, getpid(),
             hash_u64(clock_now_ns()));

    struct sockaddr_un address = address_of(askpass->name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
        fd_close(&fd);
        return err_set(err, errno, "cannot listen for ssh's questions: %m");
    }
    askpass->watch = (struct watch){ .fd = fd, .events = POLLIN, .ready = on_connection, .self = askpass };
    loop_add(askpass->loop, &askpass->watch);
    return true;
}

void askpass_close(struct askpass *askpass)
{
    if (askpass->watch.ready) {
        loop_remove(askpass->loop, &askpass->watch);
        fd_close(&askpass->watch.fd);
    }
}

bool askpass_ask(const char *name, const char *prompt)
{
    struct sockaddr_un address = address_of(name);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    char answer[MESSAGE_BYTES] = { 0 };

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 || !peer_of(fd) ||
        send(fd, prompt, strlen(prompt) + 1, MSG_NOSIGNAL) < 0 || recv(fd, answer, sizeof answer - 1, 0) <= 0)
        return false;
    return fd_write_all(STDOUT_FILENO, answer, strlen(answer)) && fd_write_all(STDOUT_FILENO, "\n", 1);
}
