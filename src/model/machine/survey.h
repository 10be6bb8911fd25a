/* Records of how describing a machine went. */
#pragma once

#include "model/record.h"

/* Some or all of a section could not be read. */
struct section_gap {
    const char *key;
    struct opt_bool read; /* always missing, and says why */
};
extern const struct schema section_gap_schema;

/* Follows a section's rows, so that one that is empty can be told from one that was lost. */
struct section_end {
    const char *key;
};
extern const struct schema section_end_schema;

/* For --capture. Without a link or contents, it is a folder. Recordings do not keep these. */
struct captured_file {
    const char *path; /* with no link in it */
    struct opt_text link;
    struct opt_text hex; /* the contents */
};
extern const struct schema captured_file_schema;
