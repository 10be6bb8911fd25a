"""Scripts tests/fakes/nvml.c, which rigprof loads as it would NVIDIA's library."""

import os

from harness import BUILD


class FakeNvml:
    """`nvml.play(gpus=2, **{"use@1": 5})` replaces the script; `nvml.env` is for the process."""

    def __init__(self, folder, release="current"):
        self.script, self.log = folder / "nvml.script", folder / "nvml.log"
        self.env = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "fakes" / release), "HOME": str(folder),
                    "FAKE_NVML": str(self.script), "FAKE_NVML_LOG": str(self.log)}

    def play(self, **settings):
        draft = self.script.with_suffix(".draft")
        draft.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        draft.replace(self.script)

    def calls(self):
        return self.log.read_text().split() if self.log.exists() else []
