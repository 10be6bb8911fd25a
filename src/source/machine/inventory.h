/* Describes the machine: runs the surveys that the wanted sections need, side by side. */
#pragma once

#include "source/source.h"

extern const struct source inventory_source;
