/* What else was going on while a job ran: other users of its CPUs, steal, swapping and its cgroup's limits.
 */
#pragma once

#include "source/source.h"

extern const struct source surroundings_source;
