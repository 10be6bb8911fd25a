#include "tui/theme.h"

#include "base/text.h"

enum { RED = 1, GREEN = 2, YELLOW = 3, BLUE = 4, CYAN = 6 };

/* clang-format off */
#define HUE(basic, rich) .color = (basic), .rich_color = (rich)
/* Whatever the colours, these carry the meaning. */
#define SHARED [INK_FAINT] = { .dim = true }, [INK_STRONG] = { .bold = true }, [INK_CHOSEN] = { .reverse = true }

static const struct theme themes[] = {
    { .name = "default", .inks = { SHARED,
        [INK_HEADING] = { HUE(CYAN, CYAN), .bold = true }, [INK_ACCENT] = { HUE(CYAN, CYAN) },
        [INK_GOOD] = { HUE(GREEN, GREEN) }, [INK_WARNING] = { HUE(YELLOW, YELLOW) },
        [INK_BAD] = { HUE(RED, RED), .bold = true } } },
    { .name = "dark", .inks = { SHARED,
        [INK_HEADING] = { HUE(CYAN, 111), .bold = true }, [INK_ACCENT] = { HUE(CYAN, 75) },
        [INK_GOOD] = { HUE(GREEN, 79) }, [INK_WARNING] = { HUE(YELLOW, 221) },
        [INK_BAD] = { HUE(RED, 203), .bold = true } } },
    { .name = "light", .inks = { SHARED,
        [INK_HEADING] = { HUE(BLUE, 25), .bold = true }, [INK_ACCENT] = { HUE(BLUE, 26) },
        [INK_GOOD] = { HUE(GREEN, 28) }, [INK_WARNING] = { HUE(YELLOW, 130) },
        [INK_BAD] = { HUE(RED, 160), .bold = true } } },
    { .name = "mono", .inks = { SHARED,
        [INK_HEADING] = { .bold = true }, [INK_WARNING] = { .bold = true }, [INK_BAD] = { .bold = true } } },
};
/* clang-format on */

const struct theme *theme_find(const char *name)
{
    for (size_t i = 0; i < COUNT(themes); i++)
        if (text_is(themes[i].name, name))
            return &themes[i];
    return themes;
}

const struct theme *theme_after(const struct theme *theme)
{
    return &themes[(size_t)(theme - themes + 1) % COUNT(themes)];
}
