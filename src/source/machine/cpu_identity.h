/* What the CPU is called, and what it can execute. */
#pragma once

#include "model/machine/processor.h"
#include "source/machine/survey.h"

/* Fills the names and numbers of `cpu`, and adds the instruction sets. */
void cpu_identify(struct survey *survey, struct cpu_facts *cpu);
/* Fills the `kind` of each of a hybrid machine's CPUs, and lists the kinds in `cpu`. */
void cpu_tell_kinds(struct survey *survey, struct cpu_facts *cpu, struct cpu_place **places, size_t count);
