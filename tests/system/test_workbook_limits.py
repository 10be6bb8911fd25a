"""A series that is longer than a sheet."""

import re
import subprocess
import zipfile

from harness import BUILD


def test_rows_past_excels_limit_are_counted_in_bounded_memory(tmp_path):
    def peak_kib(rows):
        with (tmp_path / "a.xlsx").open("wb") as out:
            command = ["/usr/bin/time", "-f%M", BUILD / "tests/sample_page", "xlsx", str(rows)]
            return int(subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=True).stderr)

    assert peak_kib(10) + 4096 > peak_kib(1100000)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        first, series = (archive.read(f"xl/worksheets/sheet{number}.xml") for number in (1, 4))
    # The second host has one row, and keeps it.
    assert all(b"The sheet cpu_usage lacks 52,001 later rows" in sheet for sheet in (first, series))
    assert re.search(rb'<c r="A1048001"[^>]*><is><t>[^<]*\(simulated\)', series)
