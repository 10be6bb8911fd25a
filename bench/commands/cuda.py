"""What `rigprof cuda` costs, with the fake driver."""

import json
import statistics
import subprocess
import tempfile

from measuring import MIB, RIGPROF, WORKLOADS, Target

SCRIPT = [WORKLOADS / "cuda_script", "getproc", "kernel:saxpy"]
RATE_HZ = 300_000
# Each back end, the most ns that it may add to a launch, and the launches a second that its long runs make.
BACKENDS = [("preload", 100, 1_000_000)]


def printed(*command):
    """The CPU ns for each call, of each `repeat` step."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
    return [*map(float, done.stdout.split())]


def traced(backend, *steps):
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        costs = printed(RIGPROF, "cuda", "--backend", backend, "-o", file.name, "--", *SCRIPT, *steps)
        with open(file.name) as written:
            return costs, json.load(written)


def added(backend, most_ns):
    """In bursts that the buffer holds, since a dropped call costs less."""
    steps = ["repeat:10000", "launch", "sleep:30"] * 61
    costs, report = traced(backend, *steps)
    ours, bare = statistics.median(costs), statistics.median(printed(*SCRIPT, *steps))
    return Target(f"{backend}: added to a launch", ours - bare, "ns", most=most_ns,
                  beside=f"{ours:.1f} ns, {bare:.1f} untraced; {report['cuda']['lost_events']} lost")


def paced(backend, launches, rate_hz):
    return traced(backend, f"repeat:{launches},{rate_hz}", "launch", "sync")[1]


def lost(backend):
    report = paced(backend, 5 * RATE_HZ, RATE_HZ)
    unseen = 5 * RATE_HZ - report["cuda"]["launches"]
    return Target(f"{backend}: lost at {RATE_HZ:,} launches a second", unseen, "", most=0,
                  beside=f"in 5 s, in which rigprof took {report['overhead']['cpu_s']:.2f} s of CPU")


def growth(backend, rate_hz):
    few, many = (paced(backend, count, rate_hz)["overhead"]["peak_rss_bytes"] / MIB
                 for count in (10**6, 10**7))
    return Target(f"{backend}: peak RSS, 10M launches less 1M", many - few, "MiB", most=0.25,
                  beside=f"{many:.2f} MiB against {few:.2f}")


def targets():
    for backend, most_ns, rate_hz in BACKENDS:
        yield added(backend, most_ns)
        yield lost(backend)
        yield growth(backend, rate_hz)
