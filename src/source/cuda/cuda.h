/* Traces calls to the CUDA driver: model/cuda.h has the records. */
#pragma once

#include "source/source.h"

extern const struct source cuda_source;
