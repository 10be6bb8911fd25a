/* A YAML document as a tree whose nodes know their lines. Aliases and merge keys are resolved. */
#pragma once

#include "base/err.h"
#include "base/text.h"

enum yaml_kind { YAML_EMPTY, YAML_SCALAR, YAML_LIST, YAML_MAP };

struct yaml_item {
    const char *key; /* in a map */
    size_t line;     /* of the key, or else of the value */
    const struct yaml_value *value;
};

struct yaml_value {
    enum yaml_kind kind; /* nothing, ~ and null are empty */
    const char *text;    /* of a scalar, as it was written: 0022 stays so */
    LIST(struct yaml_item) items;
};

/* Errors start with "NAME:LINE: ". A key given twice is one. */
MUST_USE bool yaml_read(const char *name, const char *text, const struct yaml_value **root,
                        struct arena *arena, struct err *err);
/* NULL when the map lacks it. */
const struct yaml_item *yaml_find(const struct yaml_value *map, const char *key);
