#include "source/host/tally.h"

void tally_add(struct tally *tally, struct arena *arena, unsigned cpu, struct opt_text value)
{
    size_t i = 0;

    if (!KNOWN(value)) {
        tally->why = tally->why ? tally->why : value.why;
        return;
    }
    while (i < tally->groups.count && !text_is(tally->groups.items[i].value, value.value))
        i++;
    if (i == tally->groups.count)
        LIST_PUSH(arena, &tally->groups)->value = value.value;
    cpuset_add(&tally->groups.items[i].cpus, cpu);
}

struct opt_text tally_text(const struct tally *tally, struct arena *arena)
{
    AUTO_BUF struct buf text = { 0 };

    if (tally->groups.count == 0)
        return missing_text(tally->why ? tally->why : &why_not_provided);
    if (tally->groups.count == 1 && !tally->why)
        return some_text(tally->groups.items[0].value);
    for (size_t i = 0; i < tally->groups.count; i++)
        buf_printf(&text, "%s%s (%s)", i ? ", " : "", tally->groups.items[i].value,
                   cpuset_format(&tally->groups.items[i].cpus, arena));
    return some_text(arena_strdup(arena, buf_text(&text)));
}

struct opt_text tally_file(struct files files, const struct cpuset *cpus, const char *name)
{
    struct tally tally = { 0 };

    EACH_CPU(cpu, cpus)
        tally_add(&tally, files.arena, cpu, file_text(files, SYS_CPU "/cpu%u/%s", cpu, name));
    return tally_text(&tally, files.arena);
}

const char *cpus_or_none(const struct cpuset *cpus, struct arena *arena)
{
    return cpuset_count(cpus) ? cpuset_format(cpus, arena) : "none";
}
