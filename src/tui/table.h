/* A section as a table: searched, filtered, sorted, and fitted to its room. */
#pragma once

#include "tui/frame.h"

struct column {
    const struct field *field;
    bool optional, bar, spark;
    int width;
    double top; /* of its sparks, which share a scale so that rows can be compared */
};

struct table {
    const struct section *section;
    LIST(struct column) columns; /* without those that no row has a value in */
    const void **rows;
    size_t count;
    bool wanting; /* it lacks a column that its view needs */
};

/* Its columns only. */
struct table table_of(const struct frame *frame, const struct panel *panel);
/* Its rows. `cursor` is that of the main table, which alone is searched; or NULL. */
void table_select(const struct frame *frame, struct table *table, const struct panel *panel,
                  const struct cursor *cursor);
void table_draw(struct frame *frame, struct table *table, struct area area, struct cursor *cursor);

const char *cell_shown(const struct frame *frame, const struct field *field, const void *row);
enum ink ink_of_load(double percent);
enum ink ink_of_severity(const char *name);
