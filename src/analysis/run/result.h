/* The result row, whose columns, units and order are k4Bench's. */
#pragma once

#include "analysis/run/ledger.h"

extern const struct schema result_schema;

void result_report(const struct ledger *ledger, struct report *report);
