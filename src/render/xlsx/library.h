/* The part of libxlsxwriter that is the same in every release from 1.0.0 on. It is declared here because the
 * library's own headers describe one release, and rigprof may run with another: its objects stay opaque, and
 * the two structs that go in, which have only ever grown, end in zeroed room to grow. */
#pragma once

#include <time.h>

#include "base/err.h"

struct lxw_workbook;
struct lxw_worksheet;
struct lxw_format;
struct lxw_chart;
struct lxw_series;
struct lxw_axis;

struct lxw_options {
    uint8_t constant_memory;
    const char *tmpdir;
    void *later[16];
};

struct lxw_properties {
    const char *texts[10]; /* title, subject, author and so on */
    time_t created;
    void *later[16];
};

enum { LXW_SCATTER_STRAIGHT = 16, LXW_AXIS_X = 0, LXW_ALIGN_TOP = 8 };

/* An int is an error code, and 0 for none. Rows and columns count from 0. */
struct lxw {
    const char *(*lxw_strerror)(int code);

    struct lxw_workbook *(*workbook_new_opt)(const char *path, struct lxw_options *);
    int (*workbook_set_properties)(struct lxw_workbook *, struct lxw_properties *);
    struct lxw_worksheet *(*workbook_add_worksheet)(struct lxw_workbook *, const char *name);
    struct lxw_format *(*workbook_add_format)(struct lxw_workbook *);
    struct lxw_chart *(*workbook_add_chart)(struct lxw_workbook *, uint8_t type);
    int (*workbook_close)(struct lxw_workbook *);
    void (*lxw_workbook_free)(struct lxw_workbook *);

    void (*format_set_bold)(struct lxw_format *);
    void (*format_set_text_wrap)(struct lxw_format *);
    void (*format_set_align)(struct lxw_format *, uint8_t alignment);
    void (*format_set_num_format)(struct lxw_format *, const char *pattern);

    int (*worksheet_write_string)(struct lxw_worksheet *, uint32_t row, uint16_t column, const char *,
                                  struct lxw_format *);
    int (*worksheet_write_number)(struct lxw_worksheet *, uint32_t row, uint16_t column, double,
                                  struct lxw_format *);
    int (*worksheet_write_boolean)(struct lxw_worksheet *, uint32_t row, uint16_t column, int,
                                   struct lxw_format *);
    int (*worksheet_set_column)(struct lxw_worksheet *, uint16_t first, uint16_t last, double width,
                                struct lxw_format *);
    void (*worksheet_freeze_panes)(struct lxw_worksheet *, uint32_t rows, uint16_t columns);
    int (*worksheet_autofilter)(struct lxw_worksheet *, uint32_t top, uint16_t left, uint32_t bottom,
                                uint16_t right);
    int (*worksheet_insert_chart)(struct lxw_worksheet *, uint32_t row, uint16_t column, struct lxw_chart *);

    struct lxw_series *(*chart_add_series)(struct lxw_chart *, const char *x_range, const char *y_range);
    void (*chart_series_set_name)(struct lxw_series *, const char *name);
    void (*chart_title_set_name)(struct lxw_chart *, const char *name);
    struct lxw_axis *(*chart_axis_get)(struct lxw_chart *, int axis);
    void (*chart_axis_set_name)(struct lxw_axis *, const char *name);
    void (*lxw_col_to_name)(char *name, uint16_t column, uint8_t absolute);
};

MUST_USE bool lxw_load(struct lxw *lxw, struct err *err);
