/* Any targets file is either refused with a message, or gives hosts that are safe to hand to ssh. */
#include <sys/mman.h>

#include "base/fd.h"
#include "fuzz.h"
#include "target/ssh/hosts.h"

static bool is_safe(const char *word)
{
    return !word || (word[0] && word[0] != '-' && !strpbrk(word, " \t\n;&|$`'\"\\<>(){}[]*?!#"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FD int fd = memfd_create("targets", 0);
    struct hosts hosts = { .arena = &arena };
    struct err err = { 0 };

    require(fd_write_all(fd, data, size));
    if (!hosts_add_file(&hosts, arena_printf(&arena, "/proc/self/fd/%d", fd), &err)) {
        require(err.text[0]);
        return 0;
    }
    hosts_complete(&hosts, (struct host){ 0 });
    for (const struct host *host = hosts.list.items; host < hosts.list.items + hosts.list.count; host++)
        require(host->name && is_safe(host->address) && is_safe(host->user) && is_safe(host->port));
    return 0;
}
