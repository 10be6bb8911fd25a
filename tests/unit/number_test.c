#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/number.h"
#include "check.h"

TEST(an_unsigned_number_is_digits_that_fit)
{
    static const char *const refused[] = { "", "-1", "+1", " 7", "7 ", "0x10", "1a", "18446744073709551616" };
    uint64_t value;

    assert_true(parse_u64("18446744073709551615", &value) && value == UINT64_MAX);
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(parse_u64(refused[i], &value));
}

TEST(a_real_number_is_decimal_and_finite)
{
    static const char *const refused[] = { "", ".", "1,5", "nan", "inf", "1e999", "0x1p3", "1e", " 1" };
    double value;

    assert_true(parse_f64("-1.5e3", &value) && value == -1500);
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(parse_f64(refused[i], &value));
}

TEST(a_duration_has_a_unit_or_is_seconds)
{
    static const char *const refused[] = { "", "s", "-1s", "1x", "1.2.3s", "1 s", "99999999d" };
    uint64_t ns;

    assert_true(parse_duration("500ms", &ns) && ns == 500 * NS_PER_MS);
    assert_true(parse_duration("1.5m", &ns) && ns == 90 * NS_PER_S);
    assert_true(parse_duration("2", &ns) && ns == 2 * NS_PER_S);
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(parse_duration(refused[i], &ns));
}

TEST(a_key_matches_only_a_whole_name_at_the_start_of_a_line)
{
    const char *text = "SwapPss: 1 kB\nPss_Anon: 2 kB\nPss:\t 3 kB\nBroken: x\n";

    assert_int_equal(scan_keyed_u64(text, "Pss").value, 3);
    assert_int_equal(scan_keyed_u64(text, "Rss").state, UNSUPPORTED);
    assert_int_equal(scan_keyed_u64(text, "Broken").state, FAILED);
}

TEST(exact_digits_read_back_as_the_same_double)
{
    uint64_t seed = 1;

    assert_string_equal(exact_f64(0.1).text, "0.1");
    for (int i = 0; i < 10000; i++) {
        int exponent = (int)random_below(&seed, 1800) - 900;
        double value = ldexp((double)(int64_t)random_u64(&seed), exponent), back;

        assert_true(parse_f64(exact_f64(value).text, &back) && back == value);
    }
}

TEST(short_decimals_are_written_as_printf_writes_them)
{
    uint64_t seed = 2;
    char expected[32];

    assert_string_equal(exact_u64(UINT64_MAX).text, "18446744073709551615");
    assert_string_equal(exact_u64(0).text, "0");
    assert_string_equal(exact_f64(-0.005).text, "-0.005");
    for (int i = 0; i < 10000; i++) {
        double digits = (double)random_below(&seed, (uint64_t)pow(10, 1 + i % 15));
        double value = (i % 2 ? digits : -digits) / pow(10, (double)random_below(&seed, 6));

        snprintf(expected, sizeof expected, "%.15g", value);
        assert_string_equal(exact_f64(value).text, expected);
    }
}

TEST(people_get_three_figures_and_a_unit)
{
    assert_string_equal(human_count(1234567).text, "1,234,567");
    assert_string_equal(human_bytes(1.5 * GIB).text, "1.50 GiB");
    assert_string_equal(human_bytes(-1.5 * GIB).text, "-1.50 GiB");
    assert_string_equal(human_seconds(0.012).text, "12.0 ms");
    assert_string_equal(human_seconds(490).text, "8m 10s");
    assert_string_equal(human_seconds(7500).text, "2h 05m");
    assert_string_equal(human_si(2.6e9, "Hz").text, "2.60 GHz");
    assert_string_equal(iso_time(86400 * NS_PER_S).text, "1970-01-02T00:00:00Z");
}

TEST(rounding_carries_into_the_next_unit)
{
    assert_string_equal(human_seconds(119.9).text, "2m 00s");
    assert_string_equal(human_seconds(3599.9).text, "1h 00m");
}

TEST(a_counter_that_went_back_is_reset_and_absence_propagates)
{
    static const struct why denied = { .state = DENIED, .reason = "no" };

    assert_near(counter_rate(some_u64(10), some_u64(30), NS_PER_S / 2).value, 40, 0);
    assert_int_equal(counter_delta(some_u64(30), some_u64(10)).state, RESET);
    assert_int_equal(counter_rate(some_u64(1), some_u64(2), 0).state, FAILED);
    assert_ptr_equal(counter_rate(some_u64(1), MISSING(opt_u64, &denied), 1).why, &denied);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unsigned_number_is_digits_that_fit),
        cmocka_unit_test(a_real_number_is_decimal_and_finite),
        cmocka_unit_test(a_duration_has_a_unit_or_is_seconds),
        cmocka_unit_test(a_key_matches_only_a_whole_name_at_the_start_of_a_line),
        cmocka_unit_test(exact_digits_read_back_as_the_same_double),
        cmocka_unit_test(short_decimals_are_written_as_printf_writes_them),
        cmocka_unit_test(people_get_three_figures_and_a_unit),
        cmocka_unit_test(rounding_carries_into_the_next_unit),
        cmocka_unit_test(a_counter_that_went_back_is_reset_and_absence_propagates),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
