/* Arenas, lists, buffers and maps. */
#include <stdalign.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "check.h"

TEST(arena_memory_is_zeroed_and_aligned_also_after_a_reset)
{
    AUTO_ARENA struct arena arena = { 0 };
    uint64_t seed = 1;

    for (int i = 0; i < 500; i++) {
        size_t size = 1 + random_below(&seed, 6000);
        char *bytes = arena_alloc(&arena, size, 1);

        assert_int_equal((uintptr_t)bytes % alignof(max_align_t), 0);
        for (size_t at = 0; at < size; at++)
            assert_int_equal(bytes[at]++, 0);
        if (i % 50 == 0)
            arena_reset(&arena);
    }
}

TEST(a_list_keeps_its_items_as_it_grows)
{
    AUTO_ARENA struct arena arena = { 0 };
    LIST(size_t) list = { 0 };

    for (size_t i = 0; i < 1000; i++)
        *LIST_PUSH(&arena, &list) = i;
    for (size_t i = 0; i < 1000; i++)
        assert_int_equal(list.items[i], i);
}

TEST(a_buffer_is_always_terminated)
{
    AUTO_BUF struct buf buf = { 0 };

    assert_string_equal(buf_text(&buf), "");
    buf_printf(&buf, "%0200d", 7);
    buf_add(&buf, "abc", 2);
    buf_drop_front(&buf, 198);
    assert_string_equal(buf_text(&buf), "07ab");
    buf_drop_front(&buf, 99);
    assert_string_equal(buf_text(&buf), "");
}

TEST(a_map_agrees_with_an_array_under_random_changes)
{
    enum { KEYS = 300 };
    char values[KEYS];
    void *expected[KEYS] = { 0 };
    struct map map = { 0 };
    uint64_t seed = 1;
    size_t held = 0, visited = 0;

    for (int step = 0; step < 50000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        void *value = random_below(&seed, 2) ? &values[random_below(&seed, KEYS)] : NULL;

        assert_ptr_equal(map_get(&map, key), expected[key]);
        if (value)
            map_put(&map, key, value);
        else
            assert_ptr_equal(map_remove(&map, key), expected[key]);
        held += (value != NULL) - (expected[key] != NULL);
        expected[key] = value;
    }
    for (size_t cursor = 0; map_next(&map, &cursor);)
        visited++;
    assert_int_equal(map.count, held);
    assert_int_equal(visited, held);
    map_release(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_memory_is_zeroed_and_aligned_also_after_a_reset),
        cmocka_unit_test(a_list_keeps_its_items_as_it_grows),
        cmocka_unit_test(a_buffer_is_always_terminated),
        cmocka_unit_test(a_map_agrees_with_an_array_under_random_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
