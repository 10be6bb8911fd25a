/* For tests of what emits or reads records: a sink that keeps them, and a replay of what it kept. */
#pragma once

#include "model/record.h"

struct recorded { /* all zero is empty */
    struct arena arena;
    LIST(struct record) records;
};

struct sink recorded_sink(struct recorded *recorded);
struct replay recorded_replay(struct recorded *recorded);
void recorded_release(struct recorded *recorded);

#define AUTO_RECORDED CLEANUP(recorded_release)

/* In type, stamp and every cell, reasons included. */
bool records_equal(const struct record *a, const struct record *b);
