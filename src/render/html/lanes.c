#include "render/html/lanes.h"

#include <inttypes.h>
#include <math.h>

#include "render/html/markup.h"

enum { MOST_DRAWN = 64, COLUMNS = 1000, SHADES = 4, TICKS = 4 };

struct drawing {
    double end_s;
    struct drawn_lane {
        struct bar first;
        double covered[COLUMNS];
    } lanes[MOST_DRAWN];
    size_t count;
    bool partial;
};

static void add_bar(void *self, const struct bar *bar)
{
    struct drawing *drawing = self;
    struct drawn_lane *lane = drawing->lanes;
    double from = bar->start_s / drawing->end_s * COLUMNS,
           to = from + fmax(bar->duration_s / drawing->end_s * COLUMNS, 1e-9);

    while (lane < drawing->lanes + drawing->count && lane->first.lane != bar->lane)
        lane++;
    if (lane == drawing->lanes + MOST_DRAWN) {
        drawing->partial = true;
        return;
    }
    if (lane == drawing->lanes + drawing->count)
        drawing->lanes[drawing->count++].first = *bar;
    for (int x = (int)fmin(from, COLUMNS); x < COLUMNS && x < to; x++)
        lane->covered[x] += fmin(to, x + 1) - fmax(from, x);
}

static int shade_at(const struct drawn_lane *lane, int x)
{
    return x < COLUMNS ? (int)fmin(ceil(lane->covered[x] * SHADES), SHADES) : -1;
}

static void put_lane(FILE *out, const struct drawn_lane *lane)
{
    fprintf(out, "<span>%" PRIu64, lane->first.pid);
    markup_put(out, ": ", lane->first.lane_name, "</span>");
    fprintf(out, "<svg viewBox=\"0 0 %d 1\" preserveAspectRatio=\"none\">", COLUMNS);
    for (int from = 0, x = 1; x <= COLUMNS; x++) {
        if (shade_at(lane, x) == shade_at(lane, from))
            continue;
        if (shade_at(lane, from))
            fprintf(out, "<rect x=\"%d\" width=\"%d\" height=\"1\" opacity=\"%g\"/>", from, x - from,
                    (double)shade_at(lane, from) / SHADES);
        from = x;
    }
    fputs("</svg>\n", out);
}

void lanes_put(FILE *out, const struct bars *bars)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct drawing *drawing = ARENA_NEW(&arena, struct drawing);

    drawing->end_s = bars->end_s;
    if (bars->end_s > 0)
        bars->each(bars->self, (struct bar_sink){ .put = add_bar, .self = drawing });
    if (!drawing->count)
        return;
    fputs("<div class=\"lanes\">", out);
    for (size_t i = 0; i < drawing->count; i++)
        put_lane(out, &drawing->lanes[i]);
    fputs("<span></span><div>", out);
    for (int tick = 0; tick <= TICKS; tick++)
        fprintf(out, "<span>%s</span>", human_seconds(bars->end_s * tick / TICKS).text);
    fputs("</div></div>\n", out);
    if (drawing->partial)
        fprintf(out, "<p class=\"note\">Only the first %d lanes are drawn. A .trace.json has them all.</p>\n",
                MOST_DRAWN);
}
