#include <errno.h>

#include "base/err.h"
#include "base/text.h"
#include "check.h"

TEST(splitting_trims_and_drops_empty_items)
{
    AUTO_ARENA struct arena arena = { 0 };

    assert_string_equal(texts_join(&arena, texts_split(&arena, " a ,, b c,", ','), "|"), "a|b c");
    assert_int_equal(texts_split(&arena, "", ',').count, 0);
}

TEST(only_words_that_need_it_are_quoted)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *words[] = { "ls", "-l", "a b", "", "it's", "$HOME" };

    assert_string_equal(texts_shell_quote(&arena, (struct texts)TEXTS(words)),
                        "ls -l 'a b' '' 'it'\\''s' '$HOME'");
}

TEST(a_slip_finds_the_nearest_word_and_nonsense_finds_none)
{
    const char *words[] = { "format", "output", "timeout" };

    assert_string_equal(texts_nearest((struct texts)TEXTS(words), "fromat"), "format");
    assert_string_equal(texts_nearest((struct texts)TEXTS(words), "timout"), "timeout");
    assert_null(texts_nearest((struct texts)TEXTS(words), "zebra"));
}

TEST(overlong_surrogate_and_cut_sequences_are_not_utf8)
{
    const char *invalid[] = { "\xc0\xaf",         "\xe0\x80\xaf", "\xed\xa0\x80",
                              "\xf4\x90\x80\x80", "\xe2\x82",     "\x80" };
    const char *euro = "\xe2\x82\xac";

    assert_int_equal(utf8_next(&euro), 0x20ac);
    assert_string_equal(euro, "");
    for (size_t i = 0; i < COUNT(invalid); i++)
        assert_int_equal(utf8_next(&invalid[i]), UTF8_INVALID);
}

TEST(any_bytes_become_safe_to_print)
{
    AUTO_ARENA struct arena arena = { 0 };
    uint64_t seed = 1;

    assert_string_equal(text_printable(&arena, "\xc3\xa9\n\x1b[0m\xff"), "\xc3\xa9\\n\\x1b[0m\\xff");
    for (int round = 0; round < 5000; round++) {
        char bytes[16] = { 0 };

        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = (char)random_u64(&seed);
        for (const char *at = text_printable(&arena, bytes); *at;) {
            uint32_t code = utf8_next(&at);

            assert_true(code != UTF8_INVALID && !char_is_unsafe(code));
        }
    }
}

TEST(an_error_gains_context_and_never_loses_its_cause)
{
    struct err err;

    err_format(&err, ENOENT, "open x: %m");
    err_prepend(&err, "reading");
    assert_string_equal(err.text, "reading: open x: No such file or directory");

    err_format(&err, ENOSPC, "%0900d: %m", 0);
    err_prepend(&err, "writing");
    assert_true(text_ends(err.text, "No space left on device"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splitting_trims_and_drops_empty_items),
        cmocka_unit_test(only_words_that_need_it_are_quoted),
        cmocka_unit_test(a_slip_finds_the_nearest_word_and_nonsense_finds_none),
        cmocka_unit_test(overlong_surrogate_and_cut_sequences_are_not_utf8),
        cmocka_unit_test(any_bytes_become_safe_to_print),
        cmocka_unit_test(an_error_gains_context_and_never_loses_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
