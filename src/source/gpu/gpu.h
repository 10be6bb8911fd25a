/* Reads the machine's GPUs: model/gpu.h has the records. */
#pragma once

#include "source/source.h"

/* At the request's interval. Name it after the source activity, whose beat it then follows. */
extern const struct source gpu_source;
