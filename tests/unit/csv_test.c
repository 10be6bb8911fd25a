#include "base/csv.h"
#include "check.h"

static const char *const columns[] = { "label", "wall_time_s" };

/* The header and rows as "a/b\n" lines, or the error. */
static const char *read_bytes(struct arena *arena, const char *bytes, size_t length)
{
    FILE *in = fmemopen(arena_copy(arena, bytes, length), length, "r");
    AUTO_CSV struct csv_reader reader = { 0 };
    AUTO_BUF struct buf out = { 0 };
    struct err err;
    bool ok = csv_open(&reader, in, (struct texts)TEXTS(columns), &err);

    for (; ok && reader.row.count > 0; ok = csv_next(&reader, &err))
        buf_printf(&out, "%s\n", texts_join(arena, reader.row, "/"));
    fclose(in);
    return arena_strdup(arena, ok ? buf_text(&out) : err.text);
}

static const char *read_text(struct arena *arena, const char *text)
{
    return read_bytes(arena, text, strlen(text));
}

TEST(every_dialect_gives_the_same_cells)
{
    static const char *const files[] = {
        "label,wall_time_s\na,\"1,5\"\n",
        "label,wall_time_s\r\na,\"1,5\"",
        "label\twall_time_s\ra\t1,5\r",
        "label|wall_time_s\na|1,5\n",
        "\xef\xbb\xbf\"label\", \"wall_time_s\"\n\"a\", \"1,5\"\n",
        "sep=;\nlabel;wall_time_s\na;1,5\n",
        "Runs, by night, in May\n\n;\nlabel;wall_time_s\n;\n\na;1,5\n \n",
    };
    AUTO_ARENA struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(files); i++)
        assert_string_equal(read_text(&arena, files[i]), "label/wall_time_s\na/1,5\n");
}

TEST(a_quote_inside_a_cell_is_text)
{
    AUTO_ARENA struct arena arena = { 0 };

    assert_string_equal(read_text(&arena, "label,x\n3.5\" disk,\"\"\"\"\n"), "label/x\n3.5\" disk/\"\n");
}

TEST(unreadable_files_name_the_line_and_the_cause)
{
    AUTO_ARENA struct arena arena = { 0 };
    char *long_row = memset(arena_alloc(&arena, 2 * MIB, 1), 'x', 2 * MIB - 1);

    assert_string_equal(read_text(&arena, "label\r\n\"a\r\nb\"\r\n\"c\r\nd\r\n"),
                        "line 4: a quote is never closed");
    assert_string_equal(read_bytes(&arena, "label\nPK\0\0", 10), "line 2: this is not a text file");
    assert_string_equal(read_bytes(&arena, "\xff\xfel\0a\0", 6), "the file is in UTF-16");
    assert_string_equal(read_text(&arena, long_row), "line 1: the row is longer than 1 MiB");
}

TEST(names_match_whatever_their_case_and_spacing)
{
    assert_true(csv_names(" Wall Time-S ", "wall_time_s"));
    assert_false(csv_names("wall_time", "wall_time_s"));
    assert_false(csv_names("wall_time_s2", "wall_time_s"));
}

TEST(only_an_unambiguous_number_shows_the_decimal_mark)
{
    static const char *const commas[] = { "1,5", "0,125", "1405,105", "-2,5E-3", "1.405,25" };
    static const char *const points[] = { "1.5", " 0.125 ", "1,405.25" };
    static const char *const neither[] = { "",          "12",      "1,405", "1.405",
                                           "1,405,000", "8:09.85", "1.2.3", "1,5 s" };

    for (size_t i = 0; i < COUNT(commas); i++)
        assert_int_equal(csv_decimal_mark(commas[i]), ',');
    for (size_t i = 0; i < COUNT(points); i++)
        assert_int_equal(csv_decimal_mark(points[i]), '.');
    for (size_t i = 0; i < COUNT(neither); i++)
        assert_int_equal(csv_decimal_mark(neither[i]), 0);
}

TEST(what_is_written_reads_back)
{
    for (uint64_t round = 1; round <= 2000; round++) {
        static const char alphabet[] = "a1,;\t|\" \n.\xe9";
        AUTO_ARENA struct arena arena = { 0 };
        AUTO_BUF struct buf file = { 0 }, expected = { 0 };
        uint64_t seed = round;
        char separator = ",;\t|"[random_below(&seed, 4)];

        buf_printf(&file, "label%cwall_time_s\n", separator);
        buf_add_text(&expected, "label/wall_time_s\n");
        for (int row = 0; row < 4; row++) {
            char cell[8] = "";

            for (size_t i = 0, length = random_below(&seed, sizeof cell); i < length; i++)
                cell[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
            csv_add_cell(&file, cell, separator);
            buf_printf(&file, "%c%d\n", separator, row);
            buf_printf(&expected, "%s/%d\n", cell, row);
        }
        assert_string_equal(read_text(&arena, buf_text(&file)), buf_text(&expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dialect_gives_the_same_cells),
        cmocka_unit_test(a_quote_inside_a_cell_is_text),
        cmocka_unit_test(unreadable_files_name_the_line_and_the_cause),
        cmocka_unit_test(names_match_whatever_their_case_and_spacing),
        cmocka_unit_test(only_an_unambiguous_number_shows_the_decimal_mark),
        cmocka_unit_test(what_is_written_reads_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
