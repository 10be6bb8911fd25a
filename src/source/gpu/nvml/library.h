/* Loads NVIDIA's management library, in whichever release the machine has. */
#pragma once

#include "base/err.h"
#include "source/gpu/nvml/abi.h"

enum { NV_FUNCTION_COUNT = sizeof(struct nv_functions) / sizeof(void *) };

/* May take seconds, or hang. After a success, call Shutdown. */
MUST_USE bool nv_library_start(struct nv_functions *functions, struct err *err);
