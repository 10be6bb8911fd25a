/* Steps through MessagePack without allocating. libmsgpack, which packs our rows, is not used for this: it
 * builds a tree, and reserves memory for whatever length an array claims to have. */
#pragma once

#include "base/macros.h"

struct unpacker {
    const uint8_t *at, *end;
};

enum packed_kind {
    PACKED_NIL,
    PACKED_BOOL,
    PACKED_NATURAL,
    PACKED_NEGATIVE,
    PACKED_FLOAT,
    PACKED_STRING,
    PACKED_ARRAY,
    PACKED_MAP,
    PACKED_OTHER, /* binary and extension types */
};

struct packed {
    enum packed_kind kind;
    union {
        uint64_t bits; /* of a boolean, or of an integer in two's complement */
        double real;
        uint64_t count; /* a string's bytes, an array's items or a map's pairs; never more than remain */
    };
    const char *bytes; /* of a string, with no NUL added */
};

MUST_USE bool unpack_long_form(struct unpacker *from, struct packed *out);

/* One value; of an array or a map, only the count. False when it is malformed or cut short. */
MUST_USE static inline bool unpack_next(struct unpacker *from, struct packed *out)
{
    if (from->at == from->end || *from->at >= 0x80)
        return unpack_long_form(from, out);
    *out = (struct packed){ .kind = PACKED_NATURAL, .bits = *from->at++ };
    return true;
}

MUST_USE static inline bool unpack_as(struct unpacker *from, enum packed_kind kind, struct packed *out)
{
    return unpack_next(from, out) && out->kind == kind;
}

/* Passes over whole values, however deeply they nest. */
MUST_USE bool unpack_skip(struct unpacker *from, uint64_t count);
bool packed_is(struct packed value, const char *text);
