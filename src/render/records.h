/* Raw records as JSON lines, for debugging and for analyses of one's own. */
#pragma once

#include <stdio.h>

#include "model/record.h"

void record_put_json(FILE *out, const struct record *record);
