/* A series as charts: elements that hold their data as JSON, which web/views/chart.js draws. */
#pragma once

#include <stdio.h>

#include "model/document.h"

/* Leaves out a chart that has no value to draw. */
void charts_put(FILE *out, const struct section *section);
