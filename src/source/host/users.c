#include "source/host/users.h"

#include <inttypes.h>

#include "base/number.h"

struct users users_read(struct files files)
{
    files.root.witness = NULL; /* it is nothing to pass on in a capture */
    return (struct users){ .passwd = file_text(files, "etc/passwd") };
}

const char *users_name(struct users users, uint64_t uid, struct arena *arena)
{
    for (const char *line = users.passwd.value; line && *line; line += *line == '\n') {
        size_t name = strcspn(line, ":\n");
        const char *at = line[name] == ':' ? line + name + 1 + strcspn(line + name + 1, ":\n") : "";
        uint64_t found;

        if (*at++ == ':' && scan_u64(&at, &found) && found == uid)
            return arena_strndup(arena, line, name);
        line = strchrnul(line, '\n');
    }
    return arena_printf(arena, "%" PRIu64, uid);
}

struct opt_text users_of_process(struct files files, struct users users, uint64_t pid)
{
    struct opt_text ids =
        keyed_text(files.arena, file_text(files, "proc/%" PRIu64 "/status", pid), "Uid", ':');
    uint64_t uid;

    return KNOWN(ids) && scan_u64(&ids.value, &uid) ? some_text(users_name(users, uid, files.arena))
                                                    : missing_text(&why_not_provided);
}
