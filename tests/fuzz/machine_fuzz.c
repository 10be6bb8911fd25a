/* Whatever a machine's files, SMBIOS table or management controller hold, describing it goes on. */
#include <fcntl.h>

#include "../unit/fake_root.h"
#include "base/fd.h"
#include "fuzz.h"
#include "source/machine/ipmi.h"
#include "source/machine/smbios.h"

/* The first byte chooses one of these, and the rest is its contents. */
static const struct {
    const char *path;
    const struct surveyor *surveyor;
} files[] = {
    { "sys/firmware/dmi/tables/DMI", &firmware_surveyor },
    { "proc/cpuinfo", &cpu_surveyor },
    { SYS_CPU "/cpu0/cache/index0/shared_cpu_list", &cpu_surveyor },
    { SYS_NODE "/node0/meminfo", &cpu_surveyor },
    { "proc/meminfo", &memory_surveyor },
    { "etc/os-release", &os_surveyor },
    { "proc/self/mountinfo", &filesystems_surveyor },
    { "proc/mounts", &filesystems_surveyor },
    { "etc/passwd", &processes_surveyor },
    { "proc/1/stat", &processes_surveyor },
    { "dev/ipmi0", NULL },
};

struct answers {
    const uint8_t *data;
    size_t size;
};

static bool give_next(void *self, UNUSED const struct ipmi_question *question, struct ipmi_answer *answer)
{
    struct answers *left = self;

    answer->length = MIN(left->size, 18);
    memcpy(answer->data, left->data, answer->length);
    left->data += answer->length;
    left->size -= answer->length;
    return answer->length > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    AUTO_FAKE_ROOT struct fake_root fake = fake_root_new();
    AUTO_BUF struct buf table = { 0 };
    struct survey survey = { .files = { .root = fake.root, .arena = &fake.arena }, .redact = data[0] >= 128 };
    struct bmc bmc = { .ask = give_next, .self = &(struct answers){ .data = data + 1, .size = size - 1 } };
    size_t chosen = data[0] % COUNT(files);

    fake_root_put(&fake, SYS_CPU "/online", "0");
    fake_root_put(&fake, "proc/1/status", "Uid: 7");
    fake_root_put(&fake, files[chosen].path, "");

    AUTO_FD int fd = root_openf(fake.root, O_WRONLY, "%s", files[chosen].path);

    require(fd_write_all(fd, data + 1, size - 1));
    if (files[chosen].surveyor)
        files[chosen].surveyor->read(&survey);
    else
        (data[0] % 2 ? bmc_survey_sensors : bmc_survey_event_log)(&survey, bmc);
    for (size_t i = 0; i < survey.records.count; i++)
        inspect_record(NULL, &survey.records.items[i]);

    buf_add(&table, data + 1, size - 1);
    smbios_scrub(&table);
    require(table.length < size);
    return 0;
}
