"""Showing a recording again."""

import csv
import json
import os
import signal
import subprocess

import pytest

from harness import EVENTFUL_JOB, Rigprof, findings
from terminal import wait_until


@pytest.fixture(scope="module")
def live(programs, tmp_path_factory):
    """What one run gave: a path for each extension, and its summary."""
    folder = tmp_path_factory.mktemp("live")
    done = Rigprof(programs / "rigprof", folder)("run", "-o", "./", "-o", "-", "--", *EVENTFUL_JOB)
    return {"summary": done.stdout, **{path.suffix[1:]: path for path in folder.iterdir()}}


def test_every_format_is_the_live_one_byte_for_byte(rigprof, live, tmp_path):
    done = rigprof("render", live["rig"], "-o", "./")
    assert (done.returncode, done.stdout) == (0, live["summary"])
    for form in ["txt", "md", "json", "csv", "html"]:
        assert (tmp_path / live[form].name).read_bytes() == live[form].read_bytes()
    assert rigprof.json("render", live["rig"].name) == json.loads(live["json"].read_text())


def test_a_recording_passes_through_a_pipe_and_the_jobs_code_is_only_data(rigprof):
    recording = rigprof("run", "-f", "rig", "-o", "-", "sh", "-c", "echo noise; exit 3", text=False).stdout
    assert rigprof.json("render", "-", input=recording, text=False)["result"]["returncode"] == 3


def test_records_are_json_lines_from_opening_to_closing(rigprof, live):
    lines = rigprof("render", "-f", "records", live["rig"]).stdout.splitlines()
    records = [json.loads(line) for line in lines]
    types = [record["record"] for record in records]
    assert (types[:2], types[-1], types.count("job_event")) == (["opening", "request"], "closing", 6)
    assert records[1]["job"] == EVENTFUL_JOB


def test_no_environment_variable_is_recorded(rigprof):
    rigprof("run", "-o", "a.rig", "sleep", "0.02", env={**os.environ, "TOKEN": "s3cr3t"})
    records = rigprof("render", "-f", "records", "a.rig").stdout
    assert "job_end" in records and "s3cr3t" not in records


def test_a_recording_cut_at_any_byte_renders_with_a_warning(rigprof, live):
    whole = live["rig"].read_bytes()
    # The reader's unit tests cut at every byte; here both ends are, and a sample of the rest.
    for size in sorted({*range(40), *range(40, len(whole), 29), *range(len(whole) - 40, len(whole))}):
        done = rigprof("render", "-f", "json", "-", input=whole[:size], text=False)
        report = json.loads(done.stdout)
        assert done.returncode == 0 and b"cut short" in done.stderr, size
        assert "error" in report or findings(report, "recording_incomplete"), size
    assert report["result"] == json.loads(live["json"].read_text())["result"]


def test_a_damaged_recording_says_so(rigprof, live):
    damaged = bytearray(live["rig"].read_bytes())
    damaged[-100] ^= 1
    assert findings(rigprof.json("render", "-", input=damaged, text=False), "recording_incomplete")


def test_a_recording_left_by_kill_9_shows_what_it_holds(rigprof, tmp_path):
    with rigprof.start("run", "-o", "a.rig", "cat", stdin=subprocess.PIPE,
                       env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        wait_until(lambda: "tree_sample" in rigprof("render", "-f", "records", "a.rig").stdout)
        process.send_signal(signal.SIGKILL)
    report = rigprof.json("render", "a.rig", "-o", "again/")
    assert findings(report, "recording_incomplete")
    assert (report["result"]["label"], report["result"]["returncode"]) == ("cat", None)
    assert [row["name"] for row in report["programs"]] == ["cat"]
    assert "cut short" in rigprof("render", "again/").stdout


@pytest.mark.parametrize("operands", [["runs/2.rig", "runs/10.rig"], ["runs/"]])
def test_several_recordings_give_a_row_or_line_each(rigprof, tmp_path, operands):
    (tmp_path / "runs").mkdir()
    for label in ["2", "10"]:
        rigprof("run", "--label", label, "-o", f"runs/{label}.rig", "true")
    rows = csv.DictReader(rigprof("render", "-f", "csv", *operands).stdout.splitlines())
    lines = rigprof("render", "-f", "json", *operands).stdout.splitlines()
    assert [row["label"] for row in rows] == [json.loads(line)["result"]["label"] for line in lines]
    assert [json.loads(line)["result"]["label"] for line in lines] == ["2", "10"]


@pytest.mark.parametrize("arguments, message", [
    (["absent.rig"], "absent.rig: No such file"),
    (["run.json"], "run.json: not a rigprof recording"),
    (["empty/"], "holds no .rig file"),
    (["run.rig", "doctor.rig"], "is a recording of doctor"),
    (["run.rig", "--only", "tre"], "--only: there is no 'tre'. Did you mean tree?"),
    (["run.rig", "-o", "./run.rig"], "would overwrite"),
])
def test_unusable_input_is_named(rigprof, tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    rigprof("run", "-o", "run.rig", "-o", "run.json", "true")
    rigprof("doctor", "-o", "doctor.rig")
    done = rigprof("render", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_rendering_into_the_recordings_own_folder_spares_it(rigprof, tmp_path):
    rigprof("run", "-o", "out/", "true")
    [recording] = tmp_path.glob("out/*.rig")
    before = recording.read_bytes()
    assert rigprof("render", "out/", "-o", "out/").returncode == 0
    assert recording.read_bytes() == before
