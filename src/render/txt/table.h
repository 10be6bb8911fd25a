/* Lays a grid out in columns, from the screen's current column to its right edge. */
#pragma once

#include "render/grid.h"
#include "render/txt/screen.h"

#define COLUMN_GAP 2

/* Shows everything. Long cells wrap, and columns that still do not fit follow in further panels, each of
 * which repeats the first column. */
void table_put_whole(struct screen *screen, const struct grid *grid);
/* One line for the header and one for each row: long cells are clipped, and further columns left out. */
void table_put_brief(struct screen *screen, const struct grid *grid);
