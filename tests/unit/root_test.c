#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/root.h"
#include "check.h"

/* Holds the file "value", and the link "link" to the given target. */
struct folder {
    struct arena arena;
    const char *path;
    struct root root;
};

static struct folder folder_new(const char *link_target)
{
    struct folder folder = { 0 };
    struct err err;

    folder.path = mkdtemp(arena_printf(&folder.arena, "%s/root_test-XXXXXX", scratch_folder()));
    assert_non_null(folder.path);
    assert_true(root_open(&folder.root, folder.path, &err));

    AUTO_FD int fd = openat(folder.root.fd, "value", O_WRONLY | O_CREAT, 0600);

    assert_true(fd_write_all(fd, "12345\n", 6));
    assert_int_equal(symlinkat(link_target, folder.root.fd, "link"), 0);
    return folder;
}

static void folder_remove(struct folder *folder)
{
    unlinkat(folder->root.fd, "value", 0);
    unlinkat(folder->root.fd, "link", 0);
    root_close(&folder->root);
    rmdir(folder->path);
    arena_release(&folder->arena);
}

TEST(a_small_file_is_read_whole_or_refused)
{
    CLEANUP(folder_remove) struct folder folder = folder_new("value");
    struct err err;
    char text[16];

    assert_true(root_read(folder.root, "value", text, sizeof text, &err));
    assert_string_equal(text, "12345");
    assert_false(root_read(folder.root, "value", text, 4, &err));
    assert_false(root_read(folder.root, "absent", text, sizeof text, &err));
    assert_int_equal(err.code, ENOENT);
}

TEST(no_path_leads_out_of_a_folder)
{
    static const char *const paths[] = { "link", "/proc/version", "../../../../../../../../proc/version" };
    CLEANUP(folder_remove) struct folder folder = folder_new("/proc/version");
    AUTO_BUF struct buf text = { 0 };
    struct err err;

    for (size_t i = 0; i < COUNT(paths); i++)
        assert_false(root_read_all(folder.root, paths[i], &text, &err));
}

TEST(a_live_file_is_read_although_its_size_is_zero)
{
    AUTO_BUF struct buf text = { 0 };
    struct root root;
    struct err err;

    assert_true(root_open(&root, NULL, &err));
    assert_true(root_read_all(root, "proc/self/status", &text, &err));
    assert_contains(buf_text(&text), "VmRSS:");
    root_close(&root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_file_is_read_whole_or_refused),
        cmocka_unit_test(no_path_leads_out_of_a_folder),
        cmocka_unit_test(a_live_file_is_read_although_its_size_is_zero),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
