#include "render/xlsx/library.h"

#include "base/late.h"

static const struct late_symbol symbols[] = {
    LATE_SYMBOL(lxw, lxw_strerror),
    LATE_SYMBOL(lxw, workbook_new_opt),
    LATE_SYMBOL(lxw, workbook_set_properties),
    LATE_SYMBOL(lxw, workbook_add_worksheet),
    LATE_SYMBOL(lxw, workbook_add_format),
    LATE_SYMBOL(lxw, workbook_add_chart),
    LATE_SYMBOL(lxw, workbook_close),
    LATE_SYMBOL(lxw, lxw_workbook_free),
    LATE_SYMBOL(lxw, format_set_bold),
    LATE_SYMBOL(lxw, format_set_text_wrap),
    LATE_SYMBOL(lxw, format_set_align),
    LATE_SYMBOL(lxw, format_set_num_format),
    LATE_SYMBOL(lxw, worksheet_write_string),
    LATE_SYMBOL(lxw, worksheet_write_number),
    LATE_SYMBOL(lxw, worksheet_write_boolean),
    LATE_SYMBOL(lxw, worksheet_set_column),
    LATE_SYMBOL(lxw, worksheet_freeze_panes),
    LATE_SYMBOL(lxw, worksheet_autofilter),
    LATE_SYMBOL(lxw, worksheet_insert_chart),
    LATE_SYMBOL(lxw, chart_add_series),
    LATE_SYMBOL(lxw, chart_series_set_name),
    LATE_SYMBOL(lxw, chart_title_set_name),
    LATE_SYMBOL(lxw, chart_axis_get),
    LATE_SYMBOL(lxw, chart_axis_set_name),
    LATE_SYMBOL(lxw, lxw_col_to_name),
};
_Static_assert(COUNT(symbols) == sizeof(struct lxw) / sizeof(void *), "every function is looked up");

bool lxw_load(struct lxw *lxw, struct err *err)
{
    return late_load(&late_xlsxwriter, symbols, COUNT(symbols), lxw, err);
}
