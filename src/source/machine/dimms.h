/* Memory slots, from SMBIOS types 16 and 17. */
#pragma once

#include "source/machine/smbios.h"
#include "source/machine/survey.h"

void dimms_survey(struct survey *survey, const struct smbios *table);
