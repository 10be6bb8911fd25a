/* Checks a finished workbook. libxlsxwriter assembles each part in a scratch file and ignores failed writes
 * there, so on a full disk it reports success for a sound archive of parts that are cut short. */
#pragma once

#include <stdio.h>

#include "base/macros.h"

/* Whether every part is XML that closes all that it opens. Reads from the current position. */
MUST_USE bool archive_is_whole(FILE *zip);
