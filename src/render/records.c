#include "render/records.h"

#include <inttypes.h>

#include "render/json_value.h"

void record_put_json(FILE *out, const struct record *record)
{
    const struct schema *schema = record->schema;

    json_put_key(out, "{", "record");
    json_put_text(out, schema->name);
    fprintf(out, ",\"stream\":%u,\"time_ns\":%" PRIu64, record->host, record->time_ns);
    for (size_t i = 0; i < schema->field_count; i++) {
        json_put_key(out, ",", schema->fields[i].key);
        json_put_value(out, field_get(&schema->fields[i], record->row));
    }
    fputs("}\n", out);
}
