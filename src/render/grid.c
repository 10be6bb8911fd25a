#include "render/grid.h"

#include "render/gaps.h"
#include "render/wording.h"

struct builder {
    struct arena *arena;
    const struct section *section;
    struct grid_limits limits;
    struct grid grid;
    struct gaps gaps;
    size_t rows_read, rows_left_out;
};

static void add_column(struct builder *b, const struct field *field)
{
    *LIST_PUSH(b->arena, &b->grid.columns) =
        (struct grid_column){ .label = word_label(b->arena, field),
                              .field = field,
                              .numeric = value_is_number((struct value){ .type = field->type }) };
}

/* Whether to show a field, given the section's first row, which may be NULL. */
static bool admit_field(struct builder *b, const struct field *field, const void *row)
{
    bool uncollected =
        b->section->kind == SECTION_FACTS && row && field_get(field, row).state == NOT_COLLECTED;
    bool left_out = b->limits.brief && (field->detail || uncollected);

    b->grid.partial |= left_out;
    return !left_out;
}

/* NULL once the grid is full. */
static struct grid_cell *add_row(struct builder *b)
{
    if (b->grid.rows.count == b->limits.rows) {
        b->rows_left_out++;
        return NULL;
    }
    return *LIST_PUSH(b->arena, &b->grid.rows) =
               arena_alloc(b->arena, b->grid.columns.count, sizeof(struct grid_cell));
}

static struct grid_cell cell_of(struct arena *arena, struct value value, enum unit unit)
{
    return (struct grid_cell){ .text = word_value(arena, value, unit),
                               .missing = !KNOWN(value),
                               .number = KNOWN(value) && value_is_number(value) ? value_as_f64(value) : 0 };
}

static void list_rows(struct builder *b)
{
    const struct schema *schema = b->section->schema;
    AUTO_ROWS struct row_cursor cursor = rows_open(b->section);
    const void *row = rows_next(&cursor);

    for (size_t i = 0; i < schema->field_count; i++)
        if (admit_field(b, &schema->fields[i], row))
            add_column(b, &schema->fields[i]);

    for (; row && b->grid.columns.count; row = rows_next(&cursor)) {
        struct grid_cell *cells = add_row(b);

        b->rows_read += cells != NULL;
        for (size_t i = 0; cells && i < b->grid.columns.count; i++) {
            const struct field *field = b->grid.columns.items[i].field;
            struct value value = field_get(field, row);

            cells[i] = cell_of(b->arena, value, field_unit(field, row));
            if (!field->sparse)
                gaps_note(&b->gaps, field, value);
            else if (cells[i].missing)
                cells[i].text = "";
        }
    }
}

/* A note says why they are missing, which is all that such a column could show. */
static void drop_empty_columns(struct grid *grid, size_t first)
{
    size_t kept = first;

    if (grid->rows.count == 0 || grid->columns.count == 0)
        return;
    for (size_t column = first; column < grid->columns.count; column++) {
        bool empty = !grid->columns.items[column].field->mixed;

        for (size_t row = 0; row < grid->rows.count; row++) {
            empty &= grid->rows.items[row][column].missing;
            grid->rows.items[row][kept] = grid->rows.items[row][column];
        }
        grid->columns.items[kept] = grid->columns.items[column];
        kept += !empty;
    }
    grid->columns.count = kept;
}

/* A few missing facts keep their place; many would bury the rest. */
static void drop_missing_facts(struct grid *grid)
{
    size_t missing = 0;

    for (size_t i = 0; grid->rows.count && i < grid->columns.count; i++)
        missing += grid->rows.items[0][i].missing;
    if (3 * missing > grid->columns.count)
        drop_empty_columns(grid, 0);
    if (grid->columns.count == 0)
        grid->rows.count = 0;
}

struct spread {
    const struct field *field;
    uint64_t samples;
    double least, greatest;
    long double sum;
};

static const struct field spread_columns[] = {
    { .label = "Series", .type = VALUE_TEXT }, { .label = "Min", .type = VALUE_F64 },
    { .label = "Mean", .type = VALUE_F64 },    { .label = "Max", .type = VALUE_F64 },
    { .label = "Samples", .type = VALUE_U64 },
};

static void spread_add(struct spread *spread, double number)
{
    spread->least = spread->samples ? MIN(spread->least, number) : number;
    spread->greatest = spread->samples ? MAX(spread->greatest, number) : number;
    spread->sum += number;
    spread->samples++;
}

static void add_spread_row(struct builder *b, const struct spread *spread)
{
    double figures[] = { spread->least, (double)(spread->sum / MAX(spread->samples, 1)), spread->greatest };
    struct grid_cell *cells = add_row(b);

    if (!cells)
        return;
    *cells++ = (struct grid_cell){ .text = word_label(b->arena, spread->field) };
    for (size_t i = 0; i < COUNT(figures); i++) {
        struct value value = { .type = VALUE_F64,
                               .state = spread->samples ? PRESENT : FAILED,
                               .f64 = figures[i] };

        *cells++ = cell_of(b->arena, value, spread->field->unit);
    }
    *cells = cell_of(b->arena, (struct value){ .type = VALUE_U64, .state = PRESENT, .u64 = spread->samples },
                     UNIT_NONE);
}

static void summarise_series(struct builder *b)
{
    const struct schema *schema = b->section->schema;
    AUTO_ROWS struct row_cursor cursor = rows_open(b->section);
    LIST(struct spread) spreads = { 0 };

    for (size_t i = 0; i < COUNT(spread_columns); i++)
        add_column(b, &spread_columns[i]);
    for (size_t i = 0; i < schema->field_count; i++)
        if (section_measures(b->section, &schema->fields[i]) && admit_field(b, &schema->fields[i], NULL))
            LIST_PUSH(b->arena, &spreads)->field = &schema->fields[i];

    for (const void *row; (row = rows_next(&cursor)); b->rows_read++) {
        for (size_t i = 0; i < spreads.count; i++) {
            struct value value = field_get(spreads.items[i].field, row);

            gaps_note(&b->gaps, spreads.items[i].field, value);
            if (KNOWN(value))
                spread_add(&spreads.items[i], value_as_f64(value));
        }
    }
    for (size_t i = 0; b->rows_read > 0 && i < spreads.count; i++)
        add_spread_row(b, &spreads.items[i]);
}

static void add_note(struct builder *b, const char *note)
{
    *LIST_PUSH(b->arena, &b->grid.notes) = note;
}

struct grid grid_of(struct arena *arena, const struct section *section, struct grid_limits limits)
{
    struct builder b = { .arena = arena, .section = section, .limits = limits, .gaps = { .arena = arena } };

    if (section->missing) {
        add_note(&b, word_missing(arena, NULL, *section->missing));
        return b.grid;
    }
    if (section->kind == SECTION_SERIES)
        summarise_series(&b);
    else
        list_rows(&b);
    if (section->kind == SECTION_TABLE)
        drop_empty_columns(&b.grid, 1);

    b.grid.partial |= b.rows_left_out > 0;
    if (b.rows_left_out && !limits.brief)
        add_note(&b, arena_printf(arena, "These are the first %s of %s rows; JSON and CSV hold them all.",
                                  human_count(limits.rows).text,
                                  human_count(limits.rows + b.rows_left_out).text));
    if (b.grid.rows.count == 0 && !limits.brief)
        add_note(&b, "None.");
    if (section->incomplete)
        add_note(&b, word_missing(arena, "Further rows", *section->incomplete));

    struct texts reasons = word_gaps(arena, &b.gaps, b.rows_read);

    if (section->kind == SECTION_FACTS && !limits.brief)
        drop_missing_facts(&b.grid);
    if (b.grid.rows.count == 0 && reasons.count == 1 && b.gaps.list.items) {
        add_note(&b, word_missing(arena, NULL, b.gaps.list.items[0].why));
        return b.grid;
    }
    for (size_t i = 0; i < reasons.count; i++)
        add_note(&b, reasons.items[i]);
    return b.grid;
}
