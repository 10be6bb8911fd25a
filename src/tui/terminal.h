/* The terminal on stdin and stdout, as terminfo describes it. There is one, and it is put back as it was on
 * any signal that would end the process but SIGKILL. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "tui/theme.h"

struct terminal {
    struct arena arena;
    bool mouse, entered;
    struct pen pen;
    struct buf out;
};

/* Changes nothing yet. */
MUST_USE bool terminal_open(struct terminal *terminal, bool mouse, struct err *err);
void terminal_close(struct terminal *terminal);

/* Takes the screen over, and gives it back. */
void terminal_enter(struct terminal *terminal);
void terminal_leave(struct terminal *terminal);

/* Whether the locale says that it shows UTF-8. */
bool terminal_is_unicode(void);
/* "" when it lacks that one. A terminal that terminfo does not know is taken for an xterm. */
const char *terminal_capability(const char *name, const char *in_xterm);

void terminal_set_theme(struct terminal *terminal, const struct theme *theme);
/* Blanks the screen, and gives the canvas its size. */
void terminal_fit(struct terminal *terminal, struct canvas *canvas);
/* False when the terminal has gone. */
bool terminal_show(struct terminal *terminal, struct canvas *canvas);
