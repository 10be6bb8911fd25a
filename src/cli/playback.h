/* Reads recordings that the user names. */
#pragma once

#include "model/document.h"
#include "recording/reader.h"

/* Replaces each folder by the .rig files in it, in order of name. */
MUST_USE bool playback_list(struct texts operands, struct texts *paths, struct arena *arena, struct err *err);
/* "-" is stdin. Warns on stderr of whatever is lost. */
MUST_USE bool playback_read(const char *path, struct sink sink, struct loss *loss, struct err *err);
bool loss_is_none(struct loss loss);
/* Adds a finding, unless nothing was lost. */
void loss_report(struct loss loss, struct report *report);
