"""Workbooks, read back with openpyxl."""

import io
import os
import re
import subprocess
import zipfile
from xml.etree import ElementTree

import openpyxl
import pytest

from harness import BUILD, REPOSITORY, files_up_to
from terminal import Terminal

COMPAT = REPOSITORY / "tests/compat"
SIMULATED = "Simulated data: nothing here was measured on real hardware."


def workbook(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            ElementTree.fromstring(archive.read(name))
    return openpyxl.load_workbook(io.BytesIO(data))


def rendered(rigprof, *arguments):
    return workbook(rigprof(*arguments, "-f", "xlsx", "-o", "-", text=False).stdout)


def notes(sheet):
    return [row[0] for row in sheet.values if row[0] and not any(row[1:])]


def as_cell(value):
    """What a JSON value should be in a workbook."""
    if isinstance(value, list):
        value = ", ".join(value)
    return pytest.approx(value, rel=1e-15) if isinstance(value, float) else None if value == "" else value


@pytest.fixture(scope="module")
def sample():
    """Three hosts: the second is simulated and the third failed."""
    return workbook(subprocess.check_output([BUILD / "tests/sample_page", "xlsx", "50"]))


@pytest.mark.parametrize("recording", sorted(COMPAT.glob("*.rig")), ids=lambda path: path.stem)
def test_every_value_of_the_json_is_in_its_sheet(rigprof, recording):
    report, book = rigprof.json("render", recording), rendered(rigprof, "render", recording)
    keys = list(report)
    sheets = [name for name in book.sheetnames if not name.endswith("_charts")]
    assert sheets == ["findings", *keys[keys.index("subject") + 1:keys.index("findings")]]
    for key in set(sheets[1:]) - {"gpu_stats"}:  # which only JSON nests
        rows, section = list(book[key].values)[1:], report[key] or []
        if isinstance(section, dict):
            rows, section = [[row[1] for row in rows[:len(section)]]], [section]
        elif report["simulated"]:  # which a first column says of each row
            rows = [row[1:] for row in rows]
        assert [*map(list, rows[:len(section)])] == [[*map(as_cell, row.values())] for row in section]
    summaries = [finding["summary"] for finding in report["findings"]]
    column = 2 if report["simulated"] else 1
    assert [row[column] for row in book["findings"].values][1:1 + len(summaries)] == summaries


def test_a_numbers_format_shows_its_unit(sample):
    assert [(cell.value, cell.number_format) for cell in sample["programs"][2][2:]] == [
        (1, "#,##0"), (2.5, '#,##0.000" s"'), (921600, '#,##0" B"')]
    assert sample["programs"]["D5"].number_format == '0.000000" s"'


def test_a_missing_value_is_empty_and_says_why(sample):
    assert sample["programs"]["E3"].value is None
    reason = "node1: Read (2 of 4 rows) not available: the process is private. Run as root."
    assert reason in notes(sample["programs"])


def test_hosts_are_side_by_side_and_marked(sample):
    heading, *rows = sample["result"].values
    assert heading[1::2] == ("node1", "node3") and heading[2].endswith(" (simulated)")
    assert ("Wall time", 12.5, 12.5, None) in rows
    assert [row[0] for row in sample["programs"].values][:9] == ["Host", *["node1"] * 4, *[heading[2]] * 4]
    assert ("node3", "Failed", "connection refused") in [row[:3] for row in sample["findings"].values]
    assert all(SIMULATED in notes(sheet) for sheet in sample)


def test_charts_draw_each_hosts_own_rows(sample):
    lines = [[(line.tx.v, line.xVal.numRef.f, line.yVal.numRef.f) for line in chart.series]
             for chart in sample["cpu_usage"]._charts]
    assert lines[0] == [("User", "'cpu_usage'!$B$2:$B$51", "'cpu_usage'!$C$2:$C$51"),
                        ("System", "'cpu_usage'!$B$2:$B$51", "'cpu_usage'!$D$2:$D$51")]
    assert lines[3] == [("Memory", "'cpu_usage'!$B$52:$B$52", "'cpu_usage'!$E$52:$E$52")]


@pytest.mark.parametrize("label, shown", [
    ("=1+1", "=1+1"), ("007", "007"), ("<r>&</r>", "<r>&</r>"), (" é😀 ", " é😀 "),
    ("\x01\n\udcff\ufffe\uffff", r"\x01\n\xff\ufffe\uffff"),
    ("_x0041_", "_x005F_x0041_"),  # which is how Excel spells that
    ("a" * 32767, "a" * 32767), ("😀" * 16384, "😀" * 16376 + "... (cut short)"),
], ids=lambda text: ascii(text[:9]))
def test_any_text_stays_text(rigprof, label, shown):
    rigprof("run", "--label", label, "--only", "result", "-o", "a.xlsx", "true")
    cell = workbook((rigprof.folder / "a.xlsx").read_bytes())["result"]["B2"]
    assert (cell.data_type, cell.value) == ("s", shown)


def test_a_terminal_and_a_jobs_stderr_are_refused(rigprof):
    with Terminal(rigprof.command("doctor", "-f", "xlsx"), rigprof.folder) as terminal:
        code, shown = terminal.finish()
    assert code == 2 and "binary" in shown and "-o FILE.xlsx" in shown
    assert rigprof("run", "-f", "xlsx", "true").returncode == 2


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999999])
def test_a_full_disk_leaves_no_file(rigprof, tmp_path, share):
    """The last has room for all but the final byte of one part, which the library itself does not notice."""
    arguments = ["render", *[COMPAT / "run.rig"] * 20, "--only", "programs", "-o", "a.xlsx"]
    rigprof(*arguments)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        largest = max(part.file_size for part in archive.infolist())
    assert (tmp_path / "a.xlsx").stat().st_size < largest
    (tmp_path / "a.xlsx").unlink()
    done = rigprof(*arguments, preexec_fn=files_up_to(int(share * largest)),
                   env={**os.environ, "TMPDIR": str(tmp_path)})
    assert (done.returncode, os.listdir(tmp_path)) == (1, [])
    assert f"a.xlsx: cannot assemble the workbook in {tmp_path}" in done.stderr


def with_library(folder, contents):
    """An environment in which every soname of the library leads to these bytes."""
    for number in range(1, 25):
        (folder / f"libxlsxwriter.so.{number}").write_bytes(contents)
    return {**os.environ, "LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(scope="module")
def no_library(tmp_path_factory):
    return with_library(tmp_path_factory.mktemp("library"), b"")


@pytest.mark.parametrize("options", [["-o", "a.xlsx"], ["-f", "xlsx", "-o", "-"]])
def test_without_the_library_no_work_starts(rigprof, tmp_path, no_library, options):
    done = rigprof("run", *options, "touch", "ran", env=no_library)
    assert (done.returncode, os.listdir(tmp_path)) == (2, []) and "libxlsxwriter-dev" in done.stderr


def test_without_the_library_a_folder_gets_the_rest(rigprof, tmp_path, no_library):
    done = rigprof("run", "-o", "./", "true", env=no_library)
    assert done.returncode == 0 and re.search(r"skipped \S+\.xlsx: .*libxlsxwriter-dev", done.stderr)
    assert {path.suffix for path in tmp_path.iterdir()} == {".txt", ".md", ".json", ".csv", ".html", ".rig"}


def test_doctor_says_whether_the_library_is_there(rigprof, no_library):
    here, absent = ({row["name"]: row for row in rigprof.json("doctor", env=env)["capabilities"]}["xlsx"]
                    for env in (None, no_library))
    assert (here["available"], absent["available"]) == (True, False)
    assert "libxlsxwriter-dev" in absent["remedy"]


@pytest.mark.parametrize("version, message", [(99, "older than 1.0.0"), (200, "lacks lxw_strerror")])
def test_a_release_that_will_not_do_is_refused(rigprof, tmp_path, version, message):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "fake.so"], check=True, text=True,
                   input=f"unsigned short lxw_version_id(void) {{ return {version}; }}")
    done = rigprof("doctor", "-o", "a.xlsx", env=with_library(tmp_path, (tmp_path / "fake.so").read_bytes()))
    assert done.returncode == 2 and message in done.stderr
