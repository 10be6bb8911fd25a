#include "base/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

#define LARGEST_FILE_BYTES (64 * MIB)

bool root_open(struct root *root, const char *folder, struct err *err)
{
    const char *path = folder ? folder : "/";

    *root = (struct root){ .fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), .live = !folder };
    return root->fd >= 0 || err_set(err, errno, "%s: %m", path);
}

void root_close(struct root *root)
{
    fd_close(&root->fd);
}

int root_openf(struct root root, int flags, const char *fmt, ...)
{
    char path[PATH_MAX];
    va_list ap;

    va_start(ap, fmt);
    int length = vsnprintf(path, sizeof path, fmt, ap);
    va_end(ap);
    if (length < 0 || (size_t)length >= sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    if (root.live)
        return openat(root.fd, path, flags | O_CLOEXEC);

    struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

    return (int)syscall(SYS_openat2, root.fd, path, &how, sizeof how);
}

bool root_read_all(struct root root, const char *path, struct buf *out, struct err *err)
{
    AUTO_FD int fd = root_openf(root, O_RDONLY, "%s", path);

    buf_clear(out);
    if (fd < 0)
        return err_set(err, errno, "/%s: %m", path);
    while (out->length <= LARGEST_FILE_BYTES) {
        size_t room = MAX(out->length, 4096);
        ssize_t got = fd_read_all(fd, buf_reserve(out, room), room);

        if (got < 0)
            return err_set(err, errno, "/%s: %m", path);
        buf_commit(out, (size_t)got);
        if ((size_t)got < room)
            return true;
    }
    return err_set(err, EFBIG, "/%s: larger than 64 MiB", path);
}

bool root_read(struct root root, const char *path, char *text, size_t capacity, struct err *err)
{
    AUTO_FD int fd = root_openf(root, O_RDONLY, "%s", path);
    ssize_t got = fd < 0 ? -1 : fd_read_all(fd, text, capacity);

    if (got < 0)
        return err_set(err, errno, "/%s: %m", path);
    if ((size_t)got == capacity)
        return err_set(err, EFBIG, "/%s: does not fit in %zu bytes", path, capacity);
    text[got - (got > 0 && text[got - 1] == '\n')] = '\0';
    return true;
}
