#include "base/csv.h"

#include <ctype.h>
#include <errno.h>

#define SEPARATORS ",;\t|"
#define DIGITS     "0123456789"
#define SAVE_AS    "Save it as CSV in UTF-8."

enum { MOST_ROWS_ABOVE_HEADER = 30, MOST_ROW_BYTES = 1 << 20, MOST_CELLS = 1 << 15 };

static bool skip_byte(FILE *in, int wanted)
{
    int c = getc_unlocked(in);

    if (c != wanted)
        ungetc(c, in);
    return c == wanted;
}

/* The next byte, with every kind of line ending read as '\n'. */
static int next_byte(struct csv_reader *reader)
{
    int c = getc_unlocked(reader->in);

    if (c == '\r' || c == '\n') {
        reader->last_newline = c == '\n' ? "\n" : skip_byte(reader->in, '\n') ? "\r\n" : "\r";
        reader->next_line++;
        c = '\n';
    }
    if (c != EOF)
        reader->line_open = c != '\n';
    return c;
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " \t")] == '\0';
}

/* Fills reader->cell, and gives in `end` what ended it. A quote in the middle of a cell is only text. */
static bool read_cell(struct csv_reader *reader, size_t *row_bytes, int *end, struct err *err)
{
    bool quoted = false, may_open = true;
    int c;

    buf_clear(&reader->cell);
    while ((c = next_byte(reader)) != EOF && (quoted || (c != '\n' && c != reader->separator))) {
        if (c == '\0') {
            err_format(err, EINVAL, "line %zu: this is not a text file", reader->next_line);
            return err_hint(err, SAVE_AS);
        }
        if (++*row_bytes > MOST_ROW_BYTES)
            return err_set(err, EINVAL, "line %zu: the row is longer than 1 MiB", reader->line);

        if (c == '"' && may_open) {
            buf_clear(&reader->cell);
            quoted = true;
        } else if (c == '"' && quoted && !skip_byte(reader->in, '"')) {
            quoted = false;
        } else {
            buf_add(&reader->cell, &(char){ (char)c }, 1);
        }
        may_open = may_open && c == ' ';
    }
    *end = c;
    if (ferror(reader->in))
        return err_set(err, errno, "%m");
    return !quoted || err_set(err, EINVAL, "line %zu: a quote is never closed", reader->line);
}

bool csv_next(struct csv_reader *reader, struct err *err)
{
    reader->row = (struct texts){ 0 };
    for (int end = 0; end != EOF;) {
        LIST(const char *) cells = { 0 };
        size_t row_bytes = 0;
        bool blank = true;

        arena_reset(&reader->row_arena);
        reader->line = reader->next_line;
        do {
            if (cells.count == MOST_CELLS)
                return err_set(err, EINVAL, "line %zu: more than %d cells", reader->line, MOST_CELLS);
            if (!read_cell(reader, &row_bytes, &end, err))
                return false;
            blank = blank && is_blank(buf_text(&reader->cell));
            *LIST_PUSH(&reader->row_arena, &cells) =
                arena_strdup(&reader->row_arena, buf_text(&reader->cell));
        } while (end == reader->separator);

        if (!blank) {
            reader->row = (struct texts){ .items = cells.items, .count = cells.count };
            break;
        }
    }
    return true;
}

/* Goes back to the first byte after any byte-order mark. */
static bool restart(struct csv_reader *reader, char separator, struct err *err)
{
    char start[4] = "";

    if (fseek(reader->in, 0, SEEK_SET) != 0 || (fread(start, 1, 3, reader->in) < 3 && ferror(reader->in)) ||
        fseek(reader->in, text_is(start, "\xef\xbb\xbf") ? 3 : 0, SEEK_SET) != 0)
        return err_set(err, errno, "%m");
    if (text_starts(start, "\xff\xfe") || text_starts(start, "\xfe\xff")) {
        err_format(err, EINVAL, "the file is in UTF-16");
        return err_hint(err, SAVE_AS);
    }
    reader->separator = separator;
    reader->next_line = 1;
    reader->last_newline = "\n";
    reader->line_open = false;
    return true;
}

struct header_place {
    char separator;
    size_t rows_above, matches;
};

/* A row that cannot be read only ends the search, since the separator may be the wrong one. */
static void search_header(struct csv_reader *reader, struct texts expected, struct header_place *best)
{
    struct err ignored;

    for (size_t above = 0; above <= MOST_ROWS_ABOVE_HEADER && best->matches < expected.count; above++) {
        size_t matches = 0;

        if (!csv_next(reader, &ignored) || reader->row.count == 0)
            return;
        for (size_t i = 0; i < expected.count; i++)
            matches += csv_count_named(reader->row, expected.items[i]) > 0;
        if (matches > best->matches)
            *best = (struct header_place){ .separator = reader->separator,
                                           .rows_above = above,
                                           .matches = matches };
    }
}

bool csv_open(struct csv_reader *reader, FILE *in, struct texts expected, struct err *err)
{
    struct header_place best = { .separator = ',' };

    *reader = (struct csv_reader){ .in = in };
    for (const char *separator = SEPARATORS; *separator; separator++) {
        if (!restart(reader, *separator, err))
            return false;
        search_header(reader, expected, &best);
    }
    if (!restart(reader, best.separator, err))
        return false;
    for (size_t i = 0; i <= best.rows_above; i++)
        if (!csv_next(reader, err))
            return false;

    reader->newline = reader->last_newline;
    reader->header = reader->row;
    reader->header_arena = reader->row_arena;
    reader->row_arena = (struct arena){ 0 };
    return true;
}

void csv_close(struct csv_reader *reader)
{
    buf_release(&reader->cell);
    arena_release(&reader->header_arena);
    arena_release(&reader->row_arena);
}

bool csv_names(const char *cell, const char *key)
{
    for (cell += strspn(cell, " \t"); *key; cell++, key++)
        if (tolower((unsigned char)*cell) != *key && !(*key == '_' && (*cell == ' ' || *cell == '-')))
            return false;
    return is_blank(cell);
}

size_t csv_count_named(struct texts header, const char *key)
{
    size_t count = 0;

    for (size_t i = 0; i < header.count; i++)
        count += csv_names(header.items[i], key);
    return count;
}

char csv_decimal_mark(const char *cell)
{
    const char *number = cell + strspn(cell, " +-"), *end = number + strspn(number, DIGITS ".,");
    const char *mark = end;

    while (mark > number && isdigit((unsigned char)mark[-1]))
        mark--;
    if (mark == number || mark == end || !(is_blank(end) || *end == 'e' || *end == 'E'))
        return 0;
    mark--;

    size_t before = (size_t)(mark - number);
    bool repeated = memchr(number, *mark, before) != NULL;
    bool could_group = end - mark == 4 && before >= 1 && before <= 3 && *number != '0';

    return repeated || could_group ? 0 : *mark;
}

void csv_add_cell(struct buf *out, const char *text, char separator)
{
    bool number = text[strspn(text, DIGITS "+-.,e")] == '\0';

    if (number ? !strchr(text, separator) : !strpbrk(text, SEPARATORS "\"\r\n")) {
        buf_add_text(out, text);
        return;
    }
    buf_add_text(out, "\"");
    for (; *text; text++) {
        if (*text == '"')
            buf_add_text(out, "\"");
        buf_add(out, text, 1);
    }
    buf_add_text(out, "\"");
}
