#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "check.h"
#include "render/history.h"
#include "sample.h"

#define HEADER "label,returncode,wall_time_s,peak_vmem_mb,page_faults"
#define ROW    "job,0,12.5,,3510"

/* A folder that holds at most the history, and a document to append. */
struct scene {
    struct arena arena;
    char *folder;
    const char *path;
    struct document document;
    struct err err;
};

static void scene_open(struct scene *scene)
{
    scene->folder = mkdtemp(arena_printf(&scene->arena, "%s/history-XXXXXX", scratch_folder()));
    assert_non_null(scene->folder);
    scene->path = arena_printf(&scene->arena, "%s/history.csv", scene->folder);
    scene->document = sample_document(sample_run(&scene->arena, "node1", "job"));
}

static void scene_close(struct scene *scene)
{
    unlink(scene->path);
    rmdir(scene->folder);
    arena_release(&scene->arena);
}

#define SCENE(name)                                 \
    CLEANUP(scene_close) struct scene name = { 0 }; \
    scene_open(&(name))

static void save(struct scene *scene, const char *text)
{
    AUTO_FD int fd = open(scene->path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    assert_true(fd_write_all(fd, text, strlen(text)));
}

static const char *contents(struct scene *scene)
{
    AUTO_FD int fd = open(scene->path, O_RDONLY);
    char *text = arena_alloc(&scene->arena, 64 * KIB, 1);

    return fd_read_all(fd, text, 64 * KIB - 1) < 0 ? "(absent)" : text;
}

static bool check(struct scene *scene)
{
    return history_check(scene->path, &sample_result_schema, &scene->err);
}

static bool append(struct scene *scene)
{
    return history_append(scene->path, &scene->document, "result", &scene->err);
}

TEST(a_new_file_appears_only_with_its_first_row)
{
    SCENE(scene);

    assert_true(check(&scene));
    assert_string_equal(contents(&scene), "(absent)");
    assert_true(append(&scene) && append(&scene));
    assert_string_equal(contents(&scene), HEADER "\n" ROW "\n" ROW "\n");
}

TEST(rows_follow_the_dialect_of_the_file)
{
    static const char *const cases[][2] = {
        { "", HEADER "\n" ROW "\n" },
        { "\xef\xbb\xbf", HEADER "\n" ROW "\n" },
        { HEADER, "\n" ROW "\n" },
        { "\xef\xbb\xbf" HEADER "\r\nold,0,1,,2", "\r\n" ROW "\r\n" },
        { "Nightly runs\n\n" HEADER "\n", ROW "\n" },
        { "label;returncode;wall_time_s;peak_vmem_mb;page_faults\nv1,5;0;1.5;;2\n", "job;0;12.5;;3510\n" },
        { "label;returncode;wall_time_s;peak_vmem_mb;page_faults\nv1.5;0;1,5;;2\n", "job;0;12,5;;3510\n" },
        { HEADER "\nold,0,\"1,5\",,2\n", "job,0,\"12,5\",,3510\n" },
        { HEADER "\nold,0,\"1,405\",,2\n", ROW "\n" },
        { "\"Page faults\",\"note\",\"Host\",\"wall_time_s\",\"label\",\"returncode\",\"peak_vmem_mb\",\n",
          "3510,,node1,12.5,job,0,,\n" },
    };
    SCENE(scene);

    for (size_t i = 0; i < COUNT(cases); i++) {
        save(&scene, cases[i][0]);
        assert_true(check(&scene) && append(&scene));
        assert_string_equal(contents(&scene), arena_printf(&scene.arena, "%s%s", cases[i][0], cases[i][1]));
    }
}

TEST(an_unusable_file_is_refused_and_left_alone)
{
    static const char *const cases[][2] = {
        { "label,wall_time_s,page_faults\n", "line 1: the header lacks returncode, peak_vmem_mb" },
        { ROW "\n", "line 1: the header lacks label" },
        { HEADER ",Label\n", "line 1: the header names label 2 times" },
        { HEADER "\n" ROW "\n\"torn,0", "line 3: a quote is never closed" },
    };
    SCENE(scene);

    for (size_t i = 0; i < COUNT(cases); i++) {
        save(&scene, cases[i][0]);
        assert_false(check(&scene));
        assert_contains(scene.err.text, arena_printf(&scene.arena, "%s: %s", scene.path, cases[i][1]));
        assert_false(append(&scene));
        assert_string_equal(contents(&scene), cases[i][0]);
    }
}

TEST(only_a_regular_file_will_do)
{
    SCENE(scene);

    assert_false(history_check(scene.folder, &sample_result_schema, &scene.err));
    assert_int_equal(scene.err.code, EISDIR);
    assert_int_equal(mkfifo(scene.path, 0600), 0);
    assert_false(check(&scene));
    assert_contains(scene.err.text, "not a regular file");
}

TEST(simulated_rows_never_pass_for_real_ones)
{
    SCENE(scene);

    save(&scene, HEADER "\n");
    scene.document.reports[0]->simulated = true;
    assert_false(append(&scene));
    assert_contains(scene.err.text, "lacks simulated");
}

static bool append_within(struct scene *scene, rlim_t file_bytes)
{
    struct rlimit before;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ .rlim_cur = file_bytes, .rlim_max = before.rlim_max });

    bool appended = append(scene);

    setrlimit(RLIMIT_FSIZE, &before);
    return appended;
}

TEST(a_write_that_fails_halfway_is_undone)
{
    SCENE(scene);

    assert_false(append_within(&scene, 10));
    assert_string_equal(contents(&scene), "(absent)");
    save(&scene, HEADER);
    assert_false(append_within(&scene, strlen(HEADER) + 5));
    assert_int_equal(scene.err.code, EFBIG);
    assert_string_equal(contents(&scene), HEADER);
}

TEST(appenders_that_start_together_lose_no_row_and_write_one_header)
{
    enum { APPENDERS = 8, ROUNDS = 25 };
    SCENE(scene);

    for (int round = 0; round < ROUNDS; round++) {
        int gate[2], status;

        unlink(scene.path);
        assert_int_equal(pipe(gate), 0);
        for (int i = 0; i < APPENDERS; i++) {
            if (fork() == 0) {
                close(gate[1]);
                _exit(!(read(gate[0], &status, 1) == 0 && check(&scene) && append(&scene)));
            }
        }
        close(gate[0]);
        close(gate[1]);
        while (wait(&status) > 0)
            assert_int_equal(status, 0);
        assert_true(text_starts(contents(&scene), HEADER "\n"));
        assert_int_equal(strlen(contents(&scene)), strlen(HEADER "\n") + APPENDERS * strlen(ROW "\n"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_file_appears_only_with_its_first_row),
        cmocka_unit_test(rows_follow_the_dialect_of_the_file),
        cmocka_unit_test(an_unusable_file_is_refused_and_left_alone),
        cmocka_unit_test(only_a_regular_file_will_do),
        cmocka_unit_test(simulated_rows_never_pass_for_real_ones),
        cmocka_unit_test(a_write_that_fails_halfway_is_undone),
        cmocka_unit_test(appenders_that_start_together_lose_no_row_and_write_one_header),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
