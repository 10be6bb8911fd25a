/* Reads the machine's GPUs: model/gpu.h has the records. Under --only or --skip, it reads them only if a
 * section that shows them is wanted. */
#pragma once

#include "source/source.h"

/* At the request's interval. It shares the beat of the source activity, and they tick in the order in which
 * they are named. */
extern const struct source gpu_source;
/* One tick, as soon as every GPU has answered. */
extern const struct source gpu_once_source;
/* Nothing until the job has shown that it uses a GPU. */
extern const struct source gpu_of_job_source;
