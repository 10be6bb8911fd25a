/* The options that several commands have. */
#pragma once

#include "cli/option.h"

/* What --format takes wherever there is a result. */
#define RESULT_FORMATS "txt,md,json,csv,html,rig"

extern const struct option_group format_options, output_options, sysroot_options, general_options;
