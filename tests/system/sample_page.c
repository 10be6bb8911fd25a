/* sample_page [FORMAT [SERIES_ROWS]] prints a page with all that a renderer must cope with: several hosts, of
 * which one failed and one is simulated, a long series, a long table, and text that looks like markup. */
#include <stdlib.h>

#include "../unit/sample.h"

enum { SERIES_ROWS = 200000, TABLE_ROWS = 2500 };

static void add_long_table(struct report *report)
{
    struct sample_program *rows = arena_alloc(report->arena, TABLE_ROWS, sizeof *rows);

    for (size_t i = 0; i < TABLE_ROWS; i++)
        rows[i] =
            (struct sample_program){ .name = "worker", .processes = i, .read_bytes = some_u64(i * KIB) };
    report_add_table(report, "workers", "Workers", &sample_program_schema, rows, TABLE_ROWS);
}

int main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct report *reports[] = { sample_run(&arena, "node1", "sqlite3"),
                                 sample_run(&arena, SAMPLE_ODD_TEXT, SAMPLE_ODD_TEXT),
                                 sample_empty(&arena, "node3") };
    struct document document = { .reports = reports, .count = COUNT(reports), .name_hosts = true };
    struct err err;

    sample_add_series(reports[0], argc > 2 ? strtoul(argv[2], NULL, 10) : SERIES_ROWS);
    sample_add_series(reports[1], 1);
    add_long_table(reports[1]);
    reports[1]->simulated = true;
    reports[2]->error = "connection refused";
    return !format_find(argc > 1 ? argv[1] : "html")
                ->render(stdout, &document, &(struct render_options){ 0 }, &err) ||
           fflush(stdout) != 0;
}
