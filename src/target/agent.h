/* The far end of a link: carries out the request that comes on stdin, and sends the records to stdout. When
 * the link ends or falls silent, it ends its job and leaves. */
#pragma once

#include "base/err.h"

/* `owner_pid`, unless 0, is a process whose user and environment a job is to have. */
MUST_USE bool agent_serve(int owner_pid, struct err *err);
