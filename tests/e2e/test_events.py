"""The event file: where the job finds it, what is made of its contents, and what is said when it is bad."""

import json
import os
import statistics
from pathlib import Path

import pytest

MIB = 1 << 20
PEAK = '{"peak_vmem_mb": 12.5}'


@pytest.fixture
def run_job(rigprof):
    def run(script, *options):
        return rigprof.json("run", *options, "--", "sh", "-c", script)
    return run


@pytest.fixture
def run_with_file(run_job, tmp_path):
    """Runs a job that writes the given text, or object, as its event file."""
    def run(contents, *options):
        text = contents if isinstance(contents, str) else json.dumps(contents)
        (tmp_path / "given").write_bytes(text.encode())
        return run_job(f'cp {tmp_path}/given "$RIGPROF_EVENT_JSON"', *options)
    return run


def findings(report, wanted):
    return [finding for finding in report["findings"] if finding["id"] == wanted]


def reason(report, key):
    return next(entry["reason"] for entry in report["missing"] if entry["key"] == key)


@pytest.mark.parametrize("text, peak", [
    *((f'{{"peak_vmem_mb": {good}}}', float(good)) for good in ["12.5", "7", "0", "1e3"]),
    *((f'{{"peak_vmem_mb": {bad}}}', None)
      for bad in ["-1", "true", '"12"', "null", "[1]", "NaN", "Infinity", "1e999", str(2**64 + 1)]),
    *((f'{{"peak_vmem_mb": 7, "schema_version": {bad}}}', None)
      for bad in ["0", "2", "1.0", "true", '"1"', "null"]),
    ('{"schema_version": 1, "peak_vmem_mb": 7}', 7),
    *((unusable, None) for unusable in ["", "{}", "[]", PEAK[:-1], PEAK + " x", f'{{"inner": {PEAK}}}']),
    pytest.param('{"peak_vmem_mb": 7, "deep": ' + "[" * 5000 + "]" * 5000 + "}", None, id="deep"),
    ('{"peak_vmem_mb": 1, "peak_vmem_mb": 2}', 2),
    ('{"peak_vmem_mb": 1, "peak_vmem_mb": null}', None),
    ('{"schema_version": 2, "schema_version": 1, "peak_vmem_mb": 7}', 7),
    ('{"other": NaN, "peak_vmem_mb": 7}', 7),
    ('{"event_numbers": [0, 1], "event_times_s": [1], "peak_vmem_mb": 7}', 7),
    ('\ufeff{\r\n"peak_vmem_mb": 7\r\n}\r\n', 7),
])
def test_the_peak_is_copied_or_unknown(run_with_file, text, peak):
    result = run_with_file(text)["result"]
    assert (result["returncode"], result["peak_vmem_mb"]) == (0, peak)


def test_a_broken_file_is_explained(run_with_file):
    report = run_with_file('{\n"peak_vmem_mb": 1,5\n}')
    assert report["job_events"] is None
    assert "line 2: not valid JSON" in reason(report, "job_events")


def test_the_default_path_is_private_and_removed_with_all_beside_it(run_job, tmp_path):
    run_job(f'''cd "$(dirname "$RIGPROF_EVENT_JSON")" && mkdir left && touch left/over &&
                ln -s {tmp_path} link &&
                echo "$RIGPROF_EVENT_JSON $K4BENCH_EVENT_JSON $(stat -c %a .)" > {tmp_path}/seen''')
    path, alias, mode = (tmp_path / "seen").read_text().split()
    assert (alias, mode) == (path, "700")
    assert os.path.isabs(path) and not Path(path).parent.exists()


def test_a_relative_path_survives_a_change_of_folder_and_the_file_stays(run_job, tmp_path):
    report = run_job(f"cd / && echo '{PEAK}' > \"$K4BENCH_EVENT_JSON\"", "--event-json", "events.json")
    assert report["result"]["peak_vmem_mb"] == 12.5
    assert (tmp_path / "events.json").exists()


def test_a_file_left_from_before_counts_as_absent(run_job, tmp_path):
    path = tmp_path / "events.json"
    path.write_text(PEAK)
    report = run_job("true", "--event-json", path)
    assert report["result"]["peak_vmem_mb"] is None
    assert "left from before" in reason(report, "job_events")
    assert path.read_text() == PEAK


def test_a_file_rewritten_at_once_with_the_same_bytes_is_read(run_job, tmp_path):
    path = tmp_path / "events.json"
    for _ in range(10):
        path.write_text(PEAK)
        assert run_job(f"printf '{PEAK}' > {path}", "--event-json", path)["result"]["peak_vmem_mb"] == 12.5


@pytest.mark.parametrize("make", ["mkfifo", "mkdir", "ln -s /dev/zero"])
def test_what_is_not_a_regular_file_is_not_read(run_job, make):
    assert "not a regular file" in reason(run_job(f'{make} "$RIGPROF_EVENT_JSON"'), "job_events")


@pytest.mark.parametrize("size, peak", [(64 * MIB, 12.5), (64 * MIB + 1, None)])
def test_a_file_above_64_mib_is_skipped_with_a_warning(run_with_file, size, peak):
    report = run_with_file(PEAK.ljust(size))
    assert report["result"]["peak_vmem_mb"] == peak
    assert len(findings(report, "event_file_too_large")) == (peak is None)


def test_the_warning_names_label_path_and_instrumentation(run_job, tmp_path):
    path = tmp_path / "events.json"
    report = run_job("true", "--label", "nightly", "--event-json", path, "--instrumentation", "TimingPlugin")
    [warning] = findings(report, "no_peak_vmem")
    assert all(part in warning["summary"] for part in ["nightly", str(path), "TimingPlugin"])


def test_there_is_no_warning_otherwise(rigprof, run_job, run_with_file):
    failed = rigprof.json("run", "--instrumentation", "x", "--", "false", code=1)
    for report in [failed, run_job("true"), run_with_file(PEAK, "--instrumentation", "x")]:
        assert not findings(report, "no_peak_vmem")


def test_statistics_leave_out_the_warm_up_and_the_count_does_not(run_with_file):
    times = [(number * 37 % 101) / 100 for number in range(1, 41)]
    report = run_with_file({"event_numbers": list(range(41)), "event_times_s": [99, *times]})
    stats = report["job_events"]

    assert (report["result"]["n_events"], stats["events"], stats["measured_events"]) == (41, 41, 40)
    assert stats["warm_up_s"] == 99
    assert stats["median_s"] == pytest.approx(statistics.median(times))
    assert stats["p95_s"] == pytest.approx(statistics.quantiles(times, n=20, method="inclusive")[-1])
    assert stats["mean_s"] == pytest.approx(statistics.mean(times))
    assert [row["duration_s"] for row in report["slowest_events"]] == sorted(times, reverse=True)[:10]


def test_bad_cells_are_unknown_and_shift_nothing(run_with_file):
    report = run_with_file({"event_numbers": [5, 6, 7, 8], "event_times_s": [1, [2, 3], 4],
                            "event_rss_end_mb": [-1, 1.5, float("nan"), 2, 3]})
    rows = [(row["number"], row["duration_s"], row["rss_bytes"]) for row in report["job_event_activity"]]
    assert rows == [(5, 1, None), (6, None, 1.5 * MIB), (7, 4, None), (8, None, 2 * MIB)]


def test_start_times_from_another_clock_are_not_used(run_with_file):
    report = run_with_file({"event_times_s": [1], "event_start_monotonic_s": [1.7e9]})
    assert report["job_event_activity"][0]["time_s"] is None


def test_a_leak_is_judged_by_anonymous_memory(run_with_file):
    flat, rising = [100] * 50, [100 + 2 * number for number in range(50)]
    file = {"event_numbers": list(range(50)), "event_rss_end_mb": rising}

    assert not findings(run_with_file({**file, "event_rss_anon_end_mb": flat}), "memory_leak")
    report = run_with_file({**file, "event_rss_anon_end_mb": rising})
    assert findings(report, "memory_leak")
    assert report["job_events"]["memory_growth_per_event_bytes"] == 2 * MIB


def test_a_recording_gives_the_same_events_again(rigprof, run_with_file, tmp_path):
    times = [number % 977 / 1000 for number in range(20000)]
    live = run_with_file({"event_times_s": times}, "-o", tmp_path / "run.rig")
    again = rigprof.json("render", tmp_path / "run.rig")

    assert [row["duration_s"] for row in live["job_event_activity"]] == times
    for key in ["job_events", "slowest_events", "job_event_activity"]:
        assert again[key] == live[key]
