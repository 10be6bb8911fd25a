#include "render/html/markup.h"

#include "base/text.h"

void markup_put(FILE *out, const char *before, const char *text, const char *after)
{
    AUTO_ARENA struct arena arena = { 0 };

    fputs(before, out);
    for (const char *at = text_printable(&arena, text); *at; at++) {
        if (strchr("&<>\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
    fputs(after, out);
}
