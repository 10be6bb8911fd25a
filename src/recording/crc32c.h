/* CRC-32C (Castagnoli), the checksum of a recording's frames. */
#pragma once

#include "base/macros.h"

/* With the processor's instruction where there is one. */
uint32_t crc32c(const void *data, size_t length);
/* The same value, without it. */
uint32_t crc32c_portable(const void *data, size_t length);
