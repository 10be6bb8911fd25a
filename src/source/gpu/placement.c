#include "source/gpu/placement.h"

#define HEX "0123456789abcdef"

enum { CONTAINER_ID_DIGITS = 64, UID_DIGITS = 32, UID_LENGTH = 36 };

/* Runtimes differ in what surrounds the id: docker-ID.scope, cri-containerd-ID.scope, /ID. The last one wins.
 */
static void find_container(const char *text, struct placement *placement)
{
    for (size_t run; *text; text += MAX(run, 1))
        if ((run = strspn(text, HEX)) == CONTAINER_ID_DIGITS)
            text_copy(placement->container, sizeof placement->container, text);
}

/* Under systemd the uid's dashes are underscores, and a static pod's has none. */
static void find_pod(const char *text, struct placement *placement)
{
    for (const char *at = strstr(text, "kubepods"); at && (at = strstr(at, "pod"));) {
        size_t run = strspn(at += strlen("pod"), HEX "-_");

        if (run == UID_LENGTH || run == UID_DIGITS)
            text_copy(placement->pod_uid, run + 1, at);
    }
    for (char *mark = placement->pod_uid; (mark = strchr(mark, '_'));)
        *mark = '-';
}

static void find_job(const char *text, struct placement *placement)
{
    const char *slurm = strstr(text, "slurm"), *job = slurm ? strstr(slurm, "/job_") : NULL;

    if (job)
        text_copy(placement->slurm_job, MIN(sizeof placement->slurm_job, strspn(job + 5, "0123456789") + 1),
                  job + 5);
}

struct placement placement_parse(const char *cgroups)
{
    struct placement placement = { 0 };

    find_container(cgroups, &placement);
    find_pod(cgroups, &placement);
    find_job(cgroups, &placement);
    return placement;
}

/* The folders are NAMESPACE_NAME_UID, and neither name may hold an underscore. */
const char *pod_name(struct files files, const char *uid)
{
    struct texts folders = folder_list(files, arena_printf(files.arena, "*_*_%s", uid), "var/log/pods");

    if (!folders.count)
        return uid;

    char *name = arena_strdup(files.arena, folders.items[0]);

    *strrchr(name, '_') = '\0';
    *strchr(name, '_') = '/';
    return name;
}
