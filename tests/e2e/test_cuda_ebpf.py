"""The eBPF back end of `rigprof cuda`, with real uprobes on a private copy of the fake driver."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from harness import Rigprof

EBPF = ["--backend", "ebpf"]
EVERY_CALL = """retain:1 set kernel:saxpy stream:0 launch-cube:10,2 launch-ex:100,10 launch-cooperative:3,1000
    event:9 record graph:5 event-sync fail:600 query fail:700 launch sync capture launch capture-end
    alloc-pitch:500,3 to-device:64 launch to-host-async:32 query free alloc-async:4096 free-async create:8
    release library-kernel:gemm alias use:0 launch:65536,1024 to-host:16 fail:2 alloc:5 alloc-managed:7
    context-create-v3:2 launch context-sync pop""".split()


@pytest.fixture(scope="module")
def script(programs):
    """A kernel that should take the BPF program and does not is a failure, and no reason to skip."""
    script = programs / "cuda_script"
    done = Rigprof(programs / "rigprof", programs)("cuda", *EBPF, "--", script, "dlsym")
    release = tuple(map(int, os.uname().release.split(".")[:2]))
    if (release < (6, 6) or not os.path.exists("/sys/kernel/btf/vmlinux") or "seccomp" in done.stderr
            or "Operation not permitted" in done.stderr):
        pytest.skip(done.stderr)
    return script


def trace(rigprof, *job, **options):
    return rigprof.json("cuda", *EBPF, "--", *job, **options)


def past(report, what):
    return [(stream["key"], item) for stream in report["gpu_stats"]["past_kernel_spans"]
            for item in stream[what]]


def timeless(report):
    return {
        "spans": [(key["stream"], span["num_kernels"], span["avg_thread_count"])
                  for key, span in past(report, "spans")],
        "allocations": [(key["stream"], item["size"], item["is_leaked"])
                        for key, item in past(report, "allocations")],
        "devices": [stream.get("device") for stream in report["gpu_stats"]["past_kernel_spans"]],
        "kernels": [(row["name"], row["launches"]) for row in report["cuda_kernels"]],
        "counts": [report["cuda"][key] for key in ("launches", "failed_calls", "lost_events")],
    }


def compiled(folder, source):
    """A driver, beside which a program can be put."""
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"],
                   input=source, text=True, check=True)


@pytest.mark.parametrize("route, form", [("linked", "ptsz:0"), ("dlsym", "ptsz:1"), ("getproc", "ptsz:0")])
def test_both_back_ends_give_the_same_spans_and_allocations(rigprof, script, route, form):
    job = [script, route, form, *EVERY_CALL]
    seen = timeless(trace(rigprof, *job))
    assert seen == timeless(rigprof.json("cuda", "--backend", "preload", "--", *job))
    assert (0x1001, 3, 4000) in seen["spans"] and ("saxpy", 4) in seen["kernels"]
    assert sorted(size for _, size, _ in seen["allocations"]) == [7, 8, 1536, 4096]
    assert seen["counts"] == [7, 2, 0]


def test_threads_lose_no_call(rigprof, script):
    report = trace(rigprof, script, "getproc", "threads:16", "repeat:1000", "launch", "end", "sync")
    assert [span["num_kernels"] for _, span in past(report, "spans")] == [16000]


def test_fork_exec_and_a_kill_each_end_a_process(rigprof, script):
    report = trace(rigprof, script, "dlsym", "launch", "alloc:1", "fork", "launch", "launch", "alloc:2",
                   "crash", "end", "exec", "repeat:3", "launch", "alloc:3")
    spans = {span["num_kernels"]: (key["pid"], span) for key, span in past(report, "spans")}
    assert spans[1][0] == spans[3][0] != spans[2][0]
    assert spans[2][1]["end"] <= spans[1][1]["end"] <= spans[3][1]["start"]
    assert sorted(item["size"] for _, item in past(report, "allocations") if item["is_leaked"]) == [1, 2, 3]
    assert report["gpu_stats"]["current_kernel_spans"] == []


def test_pids_are_those_of_rigprofs_namespace(rigprof, script):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("a pid namespace cannot be made")
    done = rigprof.under(*unshare)("cuda", *EBPF, "-o", "out.json", "--", script, "dlsym", "launch", "pid")
    (key, _), = past(json.loads((rigprof.folder / "out.json").read_text()), "spans")
    assert key["pid"] == int(done.stdout) < 20

    nested = trace(rigprof, *unshare, script, "dlsym", "launch",
                   env={**os.environ, "LD_LIBRARY_PATH": str(script.parent)})
    (key, _), = past(nested, "spans")
    assert key["pid"] > 1


def test_a_running_process_is_joined_with_its_children_and_no_other(rigprof, script):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    steps = ["launch", "fork", "pid", "wait", "launch:5", "sync", "end", "fork", "launch:7", "end",
             "launch:9"]
    with subprocess.Popen([script, "dlsym", *steps], **pipes) as job:
        child = int(job.stdout.readline())
        with rigprof.start("cuda", "--pid", job.pid, "--live", "--interval", "50ms", "-f", "json", "-o", "-",
                           **pipes) as tracer:
            lines = [tracer.stdout.readline()]
            subprocess.run([script, "dlsym", "launch:11"], check=True)
            job.communicate("\n")
            tracer.send_signal(signal.SIGINT)
            lines += tracer.stdout.readlines()
    pids = {span["avg_thread_count"]: key["pid"] for line in lines
            for key, span in past(json.loads(line), "spans")}
    assert sorted(pids) == [5, 7, 9]
    assert (pids[5], pids[9]) == (child, job.pid)


def test_a_full_ring_counts_what_it_drops_and_still_ends_the_process(rigprof, script):
    with rigprof.start("cuda", *EBPF, "-o", "out.json", "--", script, "dlsym", "say:ready", "wait", "fork",
                       "repeat:240000", "launch", "end", "say:done", stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            process.stdin.write(b"\n")
            assert [process.stdout.readline() for _ in range(2)][1] == b"done\n"
        finally:
            process.send_signal(signal.SIGCONT)
    report = json.loads((rigprof.folder / "out.json").read_text())
    assert 0 < report["cuda"]["lost_events"] == 240000 - report["cuda"]["launches"]
    assert report["gpu_stats"]["current_kernel_spans"] == []


def test_a_driver_in_an_unforeseen_place_is_probed_late_and_says_so(rigprof, script, tmp_path):
    for name in ("cuda_script", "libcuda.so.1"):
        shutil.copy(script.parent / name, tmp_path)
    job = f"env -u LD_LIBRARY_PATH {tmp_path}/cuda_script dlsym init repeat:1500,1000 launch >/dev/null"
    report = trace(rigprof, "sh", "-c", job, env={**os.environ, "LD_LIBRARY_PATH": str(script.parent)})
    assert report["cuda"]["launches"] > 0
    assert "cuda_joined_late" in [finding["id"] for finding in report["findings"]]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the prologue is x86-64's")
def test_the_probe_goes_past_driver_595s_first_instruction(rigprof, script, tmp_path):
    """The function gives 0 only if it finds a breakpoint at +10. It also calls another export."""
    shutil.copy(script, tmp_path)
    compiled(tmp_path, r"""
        __attribute__((visibility("hidden"))) int state;
        void fake_cuda_plan(void) {}
        int cuStreamSynchronize(void) { return 1; }
        __asm__(".text; .globl cuLaunchKernel; .type cuLaunchKernel, @function;"
                "cuLaunchKernel: 0: cmpl $0x321cba00, state(%rip); je 1f;"
                "1: push %rax; call cuStreamSynchronize@PLT; pop %rax;"
                "movzbl 0b+10(%rip), %eax; sub $0xcc, %eax; ret");""")
    seen = timeless(trace(rigprof, tmp_path / "cuda_script", "dlsym", "use:77", "launch:6,7"))
    assert (seen["spans"], seen["counts"]) == ([(77, 1, 42)], [1, 0, 0])


def test_an_ordinary_user_is_told_what_to_do(unprivileged, script):
    done = unprivileged("cuda", *EBPF, "--", script, "dlsym", "say:ran")
    assert done.returncode != 0 and done.stdout == ""
    assert "not permitted" in done.stderr and "--backend preload" in done.stderr


@pytest.mark.parametrize("arguments, reason", [
    (["--pid", "x,y"], "'x' is not a process id"), (["--pid", "-1"], "'-1' is not a process id"),
    (["--pid", ","], "names no process"), (["--pid", "4194304"], "no process 4194304"),
    (["--pid", "4194304", "--", "true"], "not both"), ([], "not supported"),
    ([], "not supported")])
def test_a_scope_that_cannot_be_traced_is_refused(rigprof, arguments, reason):
    done = rigprof("cuda", *EBPF, *arguments)
    assert done.returncode != 0 and reason in done.stderr
