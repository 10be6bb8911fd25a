/* The processes on one card, from the DRM files that they have open. */
#pragma once

#include "source/gpu/drm/fdinfo.h"
#include "source/gpu/drm/holders.h"
#include "source/gpu/provider.h"

struct drm_clients { /* set the first four, and leave the rest zero */
    struct drm_holders *holders;
    struct arena *arena;
    const char *address;
    struct texts nodes; /* its names under /dev/dri; none if they are unknown */

    LIST(struct drm_client) lists[2];
    unsigned round;
    uint64_t read_ns;
};

void drm_clients_read(struct drm_clients *clients, struct gpu_reading *reading);
