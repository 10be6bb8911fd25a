#include "fake_root.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"

struct fake_root fake_root_new(void)
{
    struct fake_root fake = { 0 };
    struct err err;

    fake.path = mkdtemp(arena_printf(&fake.arena, "%s/fake_root-XXXXXX", scratch_folder()));
    if (!fake.path || !root_open(&fake.root, fake.path, &err))
        abort();
    return fake;
}

void fake_root_put(struct fake_root *fake, const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        mkdirat(fake->root.fd, arena_strndup(&fake->arena, path, (size_t)(slash - path)), 0700);

    AUTO_FD int fd = openat(fake->root.fd, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    if (!fd_write_all(fd, text, strlen(text)))
        abort();
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

void fake_root_remove(struct fake_root *fake)
{
    nftw(fake->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    root_close(&fake->root);
    arena_release(&fake->arena);
}
