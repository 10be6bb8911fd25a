/* What the PCI bus tells about a GPU, whatever its driver. */
#pragma once

#include "source/gpu/provider.h"
#include "source/host/sampling/kept.h"

/* `folder` is the device's in sysfs. */
struct gpu_identity bus_identity(struct files files, const char *folder, const char *address, unsigned vendor,
                                 unsigned device, struct opt_text driver);
/* Of a device's file power/runtime_status. */
bool power_state_is_asleep(struct kept *power_state);
