#include "model/machine/survey.h"

static const struct field section_gap_fields[] = {
    { FIELD(section_gap, key) },
    { FIELD(section_gap, read) },
};
const struct schema section_gap_schema = SCHEMA(section_gap);

static const struct field section_end_fields[] = {
    { FIELD(section_end, key) },
};
const struct schema section_end_schema = SCHEMA(section_end);

static const struct field captured_file_fields[] = {
    { FIELD(captured_file, path) },
    { FIELD(captured_file, link) },
    { FIELD(captured_file, hex) },
};
const struct schema captured_file_schema = SCHEMA(captured_file);
