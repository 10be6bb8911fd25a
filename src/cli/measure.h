/* The flow of every command that measures: request, target, records, analyses, outputs. */
#pragma once

#include "cli/command.h"

int measure_main(const struct command *command, struct args *args, struct arena *arena);
