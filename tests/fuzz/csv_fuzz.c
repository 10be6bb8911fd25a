/* Any bytes are either read or refused with a message, and a row that was read survives being written again.
 */
#include <stdlib.h>

#include "base/csv.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const columns[] = { "label", "wall_time_s" };

static void check_round_trip(struct texts row, char separator)
{
    AUTO_BUF struct buf file = { 0 };
    AUTO_CSV struct csv_reader reader = { 0 };
    struct err err;

    buf_printf(&file, "label%cwall_time_s\n", separator);
    for (size_t i = 0; i < row.count; i++) {
        buf_add(&file, &separator, i > 0);
        csv_add_cell(&file, row.items[i], separator);
    }

    FILE *in = fmemopen(file.data, file.length, "r");

    if (!csv_open(&reader, in, (struct texts)TEXTS(columns), &err) || !csv_next(&reader, &err) ||
        reader.row.count != row.count)
        abort();
    for (size_t i = 0; i < row.count; i++) {
        char mark = csv_decimal_mark(row.items[i]);

        if (!text_is(reader.row.items[i], row.items[i]) || !strchr(row.items[i], mark))
            abort();
    }
    fclose(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CSV struct csv_reader reader = { 0 };
    FILE *in = fmemopen((void *)data, size, "r");
    struct err err = { 0 };

    if (!in)
        return 0;

    bool ok = csv_open(&reader, in, (struct texts)TEXTS(columns), &err);

    for (; ok && reader.row.count > 0; ok = csv_next(&reader, &err))
        check_round_trip(reader.row, reader.separator);
    if (!ok && !err.text[0])
        abort();
    fclose(in);
    return 0;
}
