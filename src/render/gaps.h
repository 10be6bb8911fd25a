/* Gathers why values are missing: one entry for each column and reason, however many rows share it. */
#pragma once

#include "model/document.h"

struct gap {
    const struct field *field;
    struct why why; /* always has a reason */
    size_t rows;
};

/* The gaps of one section. Set `arena` and leave the rest zero. */
struct gaps {
    struct arena *arena;
    LIST(struct gap) list;
};

/* Does nothing for a value that is present. Copies the reason, so the row may go. */
void gaps_note(struct gaps *gaps, const struct field *field, struct value value);

/* The reason that a missing value carries, or what its state alone says. */
struct why why_missing(struct value value);
bool why_equal(struct why a, struct why b);
