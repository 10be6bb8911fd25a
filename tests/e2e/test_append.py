"""Histories: --append."""

import csv
import io
import re

import pytest

from harness import RESULT_COLUMNS, files_up_to

HEADER = ",".join(RESULT_COLUMNS)
ROW = "baseline,0,100,8:09.85,489.85,484.79,2.46,1405.10546875,3441.484,3510,21074,1357,76.395,0.2041"
PLAIN = f"{HEADER}\n{ROW}\n"


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history.csv"


def append(rigprof, *arguments, **options):
    return rigprof("run", "--append", "history.csv", *arguments, **options)


def rows(history):
    return list(csv.DictReader(history.read_text().splitlines()))


def test_the_row_is_the_results_whatever_is_printed(rigprof, history):
    first = rigprof.json("run", "--append", history, "--", "true")["result"]
    assert append(rigprof, "--only", "tree", "--table", "tree", "--", "false").returncode == 1
    assert history.read_text().startswith(HEADER + "\n")
    assert [(row["label"], row["returncode"]) for row in rows(history)] == [("true", "0"), ("false", "1")]
    assert float(rows(history)[0]["wall_time_s"]) == first["wall_time_s"]


def test_the_file_is_named_unless_quiet(rigprof):
    assert append(rigprof, "true").stderr.endswith("rigprof: added a row to history.csv\n")
    assert append(rigprof, "-q", "true").stderr == ""


def test_many_runs_at_once_give_one_header_and_every_row(rigprof, history):
    labels = [f"{number:02}" + "x" * 5000 for number in range(40)]
    runs = [rigprof.start("run", "-q", "--label", label, "--append", history, "true") for label in labels]
    assert [run.wait(60) for run in runs] == [0] * 40
    assert sorted(row["label"] for row in rows(history)) == labels
    assert all(list(row) == RESULT_COLUMNS and row["returncode"] == "0" for row in rows(history))


@pytest.mark.parametrize("before, separator, newline, mark", [
    (PLAIN.replace("\n", "\r\n"), ",", "\r\n", "."),
    (PLAIN.replace("\n", "\r"), ",", "\r", "."),
    (PLAIN.rstrip(), ",", "\n", "."),
    ("\ufeff" + PLAIN, ",", "\n", "."),
    (PLAIN.replace(",", "\t"), "\t", "\n", "."),
    (PLAIN.replace(",", ";").replace(".", ","), ";", "\n", ","),
    ("Nightly runs,,\n\n" + PLAIN + "\n", ",", "\n", "."),
], ids=["crlf", "cr", "no-final-newline", "bom", "tabs", "decimal-comma", "title"])
def test_a_new_row_follows_the_files_dialect(rigprof, history, before, separator, newline, mark):
    history.write_bytes(before.encode())
    assert append(rigprof, "--label", "a,b;c", "true").returncode == 0

    after = history.read_bytes().decode()
    cells = list(csv.reader(io.StringIO(after, newline=""), delimiter=separator))[-1]
    assert after.startswith(before) and after.endswith(newline)
    assert (len(cells), cells[0]) == (len(RESULT_COLUMNS), "a,b;c")
    assert re.fullmatch(rf"\d+[{mark}]\d+", cells[RESULT_COLUMNS.index("wall_time_s")])


def test_columns_are_matched_by_name(rigprof, history):
    history.write_text(",".join(["notes", *reversed(RESULT_COLUMNS)]).replace("n_events", "N events") + "\n")
    append(rigprof, "--events", "7", "true")
    [row] = rows(history)
    assert (row["notes"], row["label"], row["N events"]) == ("", "true", "7")


@pytest.mark.parametrize("before, message", [
    (PLAIN.replace("sys_cpu_s", "system").encode(), "line 1: the header lacks sys_cpu_s"),
    (PLAIN.encode("utf-16"), "UTF-16"),
    (PLAIN.encode() + b'"open,0\n', "line 3"),
])
def test_a_file_that_cannot_take_the_row_is_refused_before_the_job(rigprof, history, before, message):
    history.write_bytes(before)
    done = append(rigprof, "echo", "started")
    assert (done.returncode, done.stdout, history.read_bytes()) == (2, "", before)
    assert "history.csv" in done.stderr and message in done.stderr


def test_a_job_that_never_started_adds_nothing(rigprof, history):
    assert append(rigprof, "no-such-program").returncode == 127
    assert not history.exists()


def test_a_full_disk_leaves_the_history_as_it_was_and_prints_the_result(rigprof, history):
    history.write_text(PLAIN)
    done = append(rigprof, "-q", "true", preexec_fn=files_up_to(len(PLAIN) + 10))
    assert (done.returncode, history.read_text()) == (125, PLAIN)
    assert "history.csv: File too large" in done.stderr and "Wall time" in done.stderr


def test_an_output_cannot_replace_the_history(rigprof, history):
    history.write_text(PLAIN)
    assert append(rigprof, "-o", "./history.csv", "true").returncode == 2
    assert history.read_text() == PLAIN
