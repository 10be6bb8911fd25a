/* Notes when the PCI bus cannot be listed, and for --capture touches the files that the GPU providers read.
 * Their rows come from the source gpu_once. */
#include "source/gpu/provider.h"
#include "source/host/pci.h"
#include "source/machine/survey.h"

static void touch_files(struct survey *survey)
{
    static const struct gpu_provider *const providers[] = { &drm_provider, &bus_provider };

    if (!folder_list(survey->files, "*", SYS_PCI).count && !file_exists(survey->files, SYS_PCI))
        survey_gap(survey, "gpus", &why_not_provided);
    for (size_t i = 0; survey->files.root.witness && i < COUNT(providers); i++) {
        struct discovery discovery = { .files = survey->files };

        providers[i]->open(&discovery);
        for (size_t j = 0; j < discovery.gpus.count; j++)
            providers[i]->read(discovery.gpus.items[j].self,
                               &(struct gpu_reading){ .tier = TIER_INVENTORY,
                                                      .arena = survey->files.arena,
                                                      .sample.status = GPU_OK });
        if (providers[i]->close)
            providers[i]->close(&discovery);
    }
}

const struct surveyor gpu_files_surveyor = { .sections = "gpus",
                                             .feeds = "summary,topology",
                                             .read = touch_files };
