/* What a program's file says about it before it runs. */
#pragma once

#include <stdbool.h>

/* False only for a program that links nothing but the C library, and imports no way to start another. `name`
 * is looked up as execvp() would. */
bool program_may_fork(const char *name);
