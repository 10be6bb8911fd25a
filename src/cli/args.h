/* What a command line says, once parsed. Option tables point into this. */
#pragma once

#include "model/request.h"

struct args {
    struct request request;
    struct texts operands;

    struct opt_text format, table;
    struct texts outputs, only, skip;
    bool full;
    struct opt_text append, capture;

    const char *color;
    bool quiet, debug, help;
    struct opt_text man_folder;
};
