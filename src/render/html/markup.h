/* The one way in which text enters a page. */
#pragma once

#include <stdio.h>

/* `before` and `after` are markup. `text` is any bytes, and stays text in an element or a quoted attribute.
 */
void markup_put(FILE *out, const char *before, const char *text, const char *after);
