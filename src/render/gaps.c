#include "render/gaps.h"

/* A reason that names a pid or a path can differ in every row. */
enum { MOST_REASONS_PER_COLUMN = 16 };

static const char *state_reason(enum state state)
{
    switch (state) {
    case NOT_COLLECTED:
        return "not collected";
    case UNSUPPORTED:
        return "not supported on this machine";
    case DENIED:
        return "no permission to read it";
    case RESET:
        return "the counter was reset";
    case PRESENT:
    case FAILED:
        break;
    }
    return "could not be measured";
}

struct why why_missing(struct value value)
{
    return value.why ? *value.why : (struct why){ .state = value.state, .reason = state_reason(value.state) };
}

bool why_equal(struct why a, struct why b)
{
    return a.state == b.state && text_is(a.reason, b.reason) &&
           text_is(a.remedy ? a.remedy : "", b.remedy ? b.remedy : "");
}

void gaps_note(struct gaps *gaps, const struct field *field, struct value value)
{
    if (KNOWN(value))
        return;

    struct why why = why_missing(value);
    size_t reasons = 0;

    for (size_t i = 0; i < gaps->list.count; i++) {
        struct gap *gap = &gaps->list.items[i];

        if (gap->field == field && (why_equal(gap->why, why) || ++reasons > MOST_REASONS_PER_COLUMN)) {
            gap->rows++;
            return;
        }
    }
    if (reasons == MOST_REASONS_PER_COLUMN)
        why = (struct why){ .state = why.state, .reason = "further reasons, too many to list" };
    *LIST_PUSH(gaps->arena, &gaps->list) =
        (struct gap){ .field = field, .why = *why_copy(gaps->arena, &why), .rows = 1 };
}
