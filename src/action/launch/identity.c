#include "action/launch/identity.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "source/host/files.h"

static bool read_ids(struct files files, int pid, struct identity *identity)
{
    struct opt_text status = file_text(files, "proc/%d/status", pid);
    const char *uid = keyed_text(files.arena, status, "Uid", ':').value;
    const char *gid = keyed_text(files.arena, status, "Gid", ':').value;
    const char *groups = keyed_text(files.arena, status, "Groups", ':').value;
    const char *mask = keyed_text(files.arena, status, "Umask", ':').value;
    uint64_t user, group;

    if (!uid || !gid || !groups || !mask || !scan_u64(&uid, &user) || !scan_u64(&gid, &group))
        return false;
    *identity =
        (struct identity){ .uid = (uid_t)user, .gid = (gid_t)group, .umask = (mode_t)strtoul(mask, NULL, 8) };
    while (scan_u64(&groups, &group))
        *LIST_PUSH(files.arena, &identity->groups) = (gid_t)group;
    return true;
}

bool identity_of(int pid, struct identity *identity, struct arena *arena, struct err *err)
{
    AUTO_BUF struct buf variables = { 0 };
    struct files files = { .arena = arena };
    bool known = root_open(&files.root, NULL, err) &&
                 root_read_all(files.root, arena_printf(arena, "proc/%d/environ", pid), &variables, err) &&
                 (read_ids(files, pid, identity) || err_set(err, EINVAL, "/proc/%d/status is garbled", pid));

    root_close(&files.root);
    if (!known)
        return err_wrap(err, "cannot tell whose job this is");
    for (size_t at = 0; at < variables.length; at += strlen(variables.data + at) + 1)
        *LIST_PUSH(arena, &identity->environment) = arena_strdup(arena, variables.data + at);
    *LIST_PUSH(arena, &identity->environment) = NULL;
    return true;
}

bool identity_assume(const struct identity *identity)
{
    environ = identity->environment.items;
    umask(identity->umask);
    return setgroups(identity->groups.count, identity->groups.items) == 0 && setgid(identity->gid) == 0 &&
           setuid(identity->uid) == 0;
}
