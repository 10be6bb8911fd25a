"""Runs the real binary, as the current user or an ordinary one."""

import json
import os
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RIGPROF_BUILD", REPOSITORY / "build"))
SHARED_DATA = REPOSITORY.parent / "shared/data"
NOBODY = 65534


class Rigprof:
    """`rigprof("run", "--", "true")` gives the completed process, with its output as text."""

    def __init__(self, binary, folder, **defaults):
        self.binary = binary
        self.folder = folder
        self.defaults = {"cwd": folder, **defaults}

    def command(self, *arguments):
        return [str(self.binary), *map(str, arguments)]

    def __call__(self, *arguments, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 60,
                   **self.defaults, **options}
        return subprocess.run(self.command(*arguments), **options)

    def start(self, *arguments, **options):
        return subprocess.Popen(self.command(*arguments), **{**self.defaults, **options})

    def json(self, command, *arguments, code=0, **options):
        """The one host's report. `code` is the exit code to insist on, or None for any."""
        done = self(command, "-f", "json", "-o", "-", *arguments, **options)
        assert code in (None, done.returncode), done.stderr
        return json.loads(done.stdout)


def findings(report, wanted):
    return [finding for finding in report["findings"] if finding["id"] == wanted]


def missing(report, key):
    """The entry that says why `key` is null."""
    return next(entry for entry in report["missing"] if entry["key"] == key)
