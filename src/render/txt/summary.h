/* The short text form: the verdict and what matters most, on one screen. */
#pragma once

#include "render/txt/screen.h"

/* With a prompt above and below, that is an 80x24 terminal. */
enum { SUMMARY_LINES = 22, SUMMARY_WIDTH = 80 };

void summary_put(struct screen *screen, const struct report *report, bool name_host);
