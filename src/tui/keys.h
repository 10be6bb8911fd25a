/* What keys and clicks do. */
#pragma once

#include "tui/frame.h"
#include "tui/keyboard.h"

enum reaction { REACTION_REDRAW, REACTION_NEXT_THEME, REACTION_REPAINT, REACTION_QUIT };

/* `frame` is the one on the screen, whose state it changes. */
enum reaction keys_apply(const struct frame *frame, struct keypress press);
