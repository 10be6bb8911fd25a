#include "base/buf.h"
#include "base/width.h"
#include "check.h"
#include "sample.h"

static const struct render_options full = { 0 }, summary = { .summary = true };

static const char *text_of(struct report *report, struct render_options options)
{
    return sample_render(report->arena, "txt", sample_document(report), options);
}

/* Gives the number of lines. */
static size_t assert_printable_within(struct arena *arena, const char *text, size_t width)
{
    size_t count = 0;

    for (const char *end; (end = strchr(text, '\n')); text = end + 1, count++) {
        const char *line = arena_strndup(arena, text, (size_t)(end - text));

        assert_string_equal(line, text_printable(arena, line));
        assert_in_range(text_width(line), 0, width);
        assert_false(text_ends(line, " "));
    }
    assert_string_equal(text, "");
    return count;
}

TEST(width_counts_columns_rather_than_bytes)
{
    AUTO_ARENA struct arena arena = { 0 };

    assert_int_equal(text_width("日本語"), 6);
    assert_int_equal(text_width("cafe\u0301"), 4);
    assert_string_equal(text_clip(&arena, "日本語です", 8), "日本...");
    assert_string_equal(text_clip(&arena, "日本語です", 10), "日本語です");
    assert_string_equal(text_clip_name(&arena, "/data/日本語.db", 9), "...語.db");
    assert_string_equal(text_clip_name(&arena, "compiler-driver", 9), "compil...");
    assert_string_equal(texts_join(&arena, text_wrap(&arena, "one two  threefold", 7), "|"),
                        "one two|threefo|ld");
}

TEST(summary_leads_with_the_verdict_and_packs_the_rest)
{
    AUTO_ARENA struct arena arena = { 0 };

    assert_string_equal(text_of(sample_run(&arena, "node1", "sqlite3"), summary),
                        "Verdict:  The job spent 71% of its time waiting for the disk to confirm writes.\n"
                        "Try:      Sync less often: put many changes in one transaction.\n"
                        "Warning:  Neighbours made the timing unreliable.\n"
                        "\n"
                        "Result    Label sqlite3   Exit code 0   Wall time 12.5 s   Peak virtual n/a\n"
                        "          Peak virtual not available: the job wrote no event file.\n"
                        "Programs  Program  Processes  CPU time     Read\n"
                        "          sqlite3          1    2.50 s  900 KiB\n"
                        "          sudo         1,200    250 ms      n/a\n"
                        "          xz              30    11.0 s    2 GiB\n"
                        "          Read (1 of 3 rows) not available: the process is private. Run as root.\n"
                        "--full shows the rest.\n");
}

TEST(summary_points_to_the_full_form_only_when_that_has_more)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct report *report = sample_empty(&arena, "node1");

    report_add_finding(report, "first", SEVERITY_INFO, "All is well.");
    assert_string_equal(text_of(report, summary), "Note:     All is well.\n");
    for (int i = 1; i < 20; i++)
        report_add_finding(report, "more", SEVERITY_INFO, "And more.");
    assert_contains(text_of(report, summary), "--full shows 7 more findings");
}

TEST(full_form_has_evidence_details_and_every_row)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct report *report = sample_run(&arena, "node1", "sqlite3");
    const char *text = text_of(report, full);

    assert_contains(text, "rigprof run on node1: sqlite3 --input data.db\n2023-11-14T22:13:20Z");
    assert_contains(text, "Evidence: Blocked 71%; Sync calls 12,000\n");
    assert_contains(text, "  Page faults   3,510\n");
    assert_contains(text, "\n  ssh ");
    report_find(report, "programs")->data_only = true;
    assert_lacks(text_of(report, full), "Programs");
}

TEST(a_series_is_summed_up_without_its_missing_samples)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct report *report = sample_empty(&arena, "node1");

    sample_add_series(report, 10000);

    const char *text = text_of(report, full);

    assert_in_range(assert_printable_within(&arena, text, 80), 1, 12);
    assert_contains(text, "400%   10,000\n");
    assert_contains(text, "System  30%      30%       30%   10,000\n");
    assert_contains(text, "9,501\n  Memory (499 of 10,000 rows) not available");
}

TEST(colour_comes_only_when_asked_for)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct report *report = sample_run(&arena, SAMPLE_ODD_TEXT, SAMPLE_ODD_TEXT);
    const char *coloured = text_of(report, (struct render_options){ .color = true });

    assert_lacks(text_of(report, full), "\033");
    assert_contains(coloured, "\033[1;33mWarning:\033[0m");
    assert_lacks(coloured, "\033[31m");
}

static const char *random_text(struct arena *arena, uint64_t *seed, size_t most_pieces)
{
    static const char *const pieces[] = { "a",       "word",    " ",  " and ", "日本",
                                          "e\u0301", "\033[2J", "\n", "\xff" };
    AUTO_BUF struct buf text = { 0 };

    for (size_t n = random_below(seed, 1 + random_below(seed, most_pieces)); n > 0; n--)
        buf_add_text(&text, pieces[random_below(seed, COUNT(pieces))]);
    return arena_strdup(arena, buf_text(&text));
}

union any_cell {
    struct opt_text text;
    struct opt_u64 number;
};

/* Every number in it is 424,242; gives how many there are. */
static size_t add_random_section(struct report *report, uint64_t *seed)
{
    struct arena *arena = report->arena;
    bool facts = random_below(seed, 2);
    size_t columns = 1 + random_below(seed, 25), rows = facts ? 1 : random_below(seed, 8), numbers = 0;
    struct field *fields = arena_alloc(arena, columns, sizeof *fields);
    union any_cell *cells = arena_alloc(arena, rows * columns, sizeof *cells);
    struct schema schema = { .fields = fields, .field_count = columns, .row_size = columns * sizeof *cells };

    for (size_t i = 0; i < columns; i++)
        fields[i] = (struct field){ .key = "key",
                                    .label = random_text(arena, seed, 30),
                                    .type = random_below(seed, 2) ? VALUE_TEXT : VALUE_U64,
                                    .optional = true,
                                    .offset = i * sizeof *cells };
    for (size_t i = 0; i < rows * columns; i++) {
        if (random_below(seed, 10) == 0) {
            cells[i].text = MISSING(opt_text, why_new(arena, DENIED, NULL, "%s", "private\033"));
        } else if (fields[i % columns].type == VALUE_TEXT) {
            cells[i].text = some_text(random_text(arena, seed, 80));
        } else {
            cells[i].number = some_u64(424242);
            numbers++;
        }
    }
    report_add(report, (struct section){ .key = "key",
                                         .title = random_text(arena, seed, 20),
                                         .kind = facts ? SECTION_FACTS : SECTION_TABLE,
                                         .schema = arena_copy(arena, &schema, sizeof schema),
                                         .rows = { .items = cells, .count = rows },
                                         .summary_rows = random_below(seed, 10) });
    return numbers;
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(any_report_fits_the_screen_and_the_full_form_loses_no_number)
{
    for (uint64_t round = 1; round <= 300; round++) {
        AUTO_ARENA struct arena arena = { 0 };
        uint64_t seed = round;
        struct report *report = sample_empty(&arena, random_text(&arena, &seed, 60));
        struct document document = sample_document(report);
        size_t numbers = 0, width = 40 + random_below(&seed, 100);

        document.name_hosts = random_below(&seed, 2);
        report->simulated = random_below(&seed, 2);
        report->subject = random_text(&arena, &seed, 200);
        for (size_t n = random_below(&seed, 10); n > 0; n--)
            report_add_finding(report, "id", SEVERITY_CRITICAL, "%s", random_text(&arena, &seed, 300))
                ->advice = random_text(&arena, &seed, 300);
        for (size_t n = random_below(&seed, 8); n > 0; n--)
            numbers += add_random_section(report, &seed);

        const char *brief = sample_render(&arena, "txt", document,
                                          (struct render_options){ .summary = true, .width = width });
        const char *whole = sample_render(&arena, "txt", document, (struct render_options){ .width = width });

        assert_in_range(assert_printable_within(&arena, brief, MIN(width, 80)), 0, 22);
        assert_printable_within(&arena, whole, width);
        assert_true(occurrences(whole, "424,242") >= numbers); /* further panels repeat the first column */
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(width_counts_columns_rather_than_bytes),
        cmocka_unit_test(summary_leads_with_the_verdict_and_packs_the_rest),
        cmocka_unit_test(summary_points_to_the_full_form_only_when_that_has_more),
        cmocka_unit_test(full_form_has_evidence_details_and_every_row),
        cmocka_unit_test(a_series_is_summed_up_without_its_missing_samples),
        cmocka_unit_test(colour_comes_only_when_asked_for),
        cmocka_unit_test(any_report_fits_the_screen_and_the_full_form_loses_no_number),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
