"""What remote targets cost, against a private sshd on loopback."""

import subprocess
import tempfile
from pathlib import Path

from measuring import RIGPROF, Target, interleaved, reap, spawn, wall_s
from sshd import Sshd


def peak_mib(command):
    """Of rigprof alone: the peak that wait4 gives may be that of an ssh. It is read while rigprof waits for
    its result to be taken."""
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          pipesize=4096) as process:
        process.stdout.read(1)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.stdout.read()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def targets():
    with tempfile.TemporaryDirectory() as folder, Sshd(folder) as server:
        report = [RIGPROF, "report", "--skip", "software", *server.options]
        reap(spawn([*report, "--target", "a"]))
        ours, peer, _ = interleaved(wall_s, [*report, "--target", "a"],
                                    ["ssh", "-F", server.options[1], "a", "true"], 21)
        yield Target("a repeat report against ssh HOST true", ours / peer, "x", most=1.5,
                     beside=f"{ours * 1000:.0f} against {peer * 1000:.0f} ms")

        one, many = (peak_mib([*report, "--full", "-o", f"{folder}/all.rig", "--target", f"n[1-{count}]"])
                     for count in (1, 64))
        yield Target("growth of the controlling process, a host", (many - one) / 63, "MiB", most=1,
                     beside=f"{one:.1f} MiB with 1 host, {many:.1f} with 64")
