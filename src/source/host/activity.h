/* Samples the whole machine at the request's interval: model/host_samples.h has the records. It reads only
 * the sections that are wanted, or all of them if the request names none of its own. */
#pragma once

#include "source/source.h"

extern const struct source activity_source;
