/* What every page inlines. cmake/web.cmake makes these from web/ and the system's dygraphs. */
#pragma once

struct asset {
    const char *text;
    const char *sha256; /* in base64, for the Content-Security-Policy */
};

extern const struct asset page_script, page_style;
