#include "source/machine/smbios.h"

#include <string.h>

#define HEADER_BYTES     4
#define DUMP_TABLE_START 32
#define UUID_OFFSET      8
#define UUID_BYTES       16

const struct why why_not_in_smbios = { .state = UNSUPPORTED, .reason = "the firmware does not say" };

struct smbios smbios_parse(const void *bytes, size_t size, struct arena *arena)
{
    const uint8_t *table = bytes;
    struct smbios parsed = { 0 };
    size_t at = size >= DUMP_TABLE_START && memcmp(table, "_SM", 3) == 0 ? DUMP_TABLE_START : 0;

    while (at < size) {
        size_t length = size - at >= HEADER_BYTES ? table[at + 1] : 0;
        const uint8_t *end = length >= HEADER_BYTES && length < size - at
                                 ? memmem(table + at + length, size - at - length, "\0", 2)
                                 : NULL;

        if (!end) {
            parsed.damaged = true;
            break;
        }

        struct smbios_entry entry = {
            .bytes = table + at, .type = table[at], .length = length, .size = (size_t)(end + 2 - (table + at))
        };

        *LIST_PUSH(arena, &parsed.entries) = entry;
        at = entry.type == SMBIOS_END ? size : at + entry.size;
    }
    return parsed;
}

const struct smbios_entry *smbios_find(const struct smbios *table, uint8_t type)
{
    for (size_t i = 0; i < table->entries.count; i++)
        if (table->entries.items[i].type == type)
            return &table->entries.items[i];
    return NULL;
}

struct opt_u64 smbios_number(const struct smbios_entry *entry, size_t offset, size_t width)
{
    uint64_t number = 0;

    if (!entry || offset + width > entry->length)
        return missing_u64(&why_not_in_smbios);
    while (width-- > 0)
        number = number << 8 | entry->bytes[offset + width];
    return some_u64(number);
}

static const char *find_string(const struct smbios_entry *entry, size_t offset)
{
    uint64_t index = smbios_number(entry, offset, 1).value;
    const char *text = index ? (const char *)entry->bytes + entry->length : "";

    while (*text && --index)
        text += strlen(text) + 1;
    return text;
}

struct opt_text smbios_text(const struct smbios_entry *entry, size_t offset, struct arena *arena)
{
    const char *text = find_string(entry, offset);
    size_t length = strlen(text += strspn(text, " "));

    while (length && text[length - 1] == ' ')
        length--;
    return length ? some_text(arena_strndup(arena, text, length)) : missing_text(&why_not_in_smbios);
}

static const struct {
    uint8_t type;
    uint8_t secrets[2]; /* offsets of strings; 0 for none */
} kept_types[] = {
    { .type = SMBIOS_BIOS },
    { .type = SMBIOS_SYSTEM, .secrets = { 0x07 } },
    { .type = SMBIOS_BOARD, .secrets = { 0x07, 0x08 } },
    { .type = SMBIOS_CHASSIS, .secrets = { 0x07, 0x08 } },
    { .type = SMBIOS_SLOT },
    { .type = SMBIOS_MEMORY_ARRAY },
    { .type = SMBIOS_MEMORY_DEVICE, .secrets = { 0x18, 0x19 } },
    { .type = SMBIOS_END },
};

static void add_scrubbed(struct buf *out, const struct smbios_entry *entry, const uint8_t secrets[2])
{
    char *copy = memcpy(buf_reserve(out, entry->size), entry->bytes, entry->size);

    for (size_t i = 0; i < 2 && secrets[i]; i++) {
        const char *text = find_string(entry, secrets[i]);

        if (*text)
            memset(copy + (text - (const char *)entry->bytes), ' ', strlen(text));
    }
    if (entry->type == SMBIOS_SYSTEM && entry->length > UUID_OFFSET)
        memset(copy + UUID_OFFSET, 0, MIN(UUID_BYTES, entry->length - UUID_OFFSET));
    buf_commit(out, entry->size);
}

void smbios_scrub(struct buf *table)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct smbios parsed = smbios_parse(table->data, table->length, &arena);
    struct buf clean = { 0 };

    for (size_t i = 0; i < parsed.entries.count; i++)
        for (size_t j = 0; j < COUNT(kept_types); j++)
            if (parsed.entries.items[i].type == kept_types[j].type)
                add_scrubbed(&clean, &parsed.entries.items[i], kept_types[j].secrets);
    buf_release(table);
    *table = clean;
}
