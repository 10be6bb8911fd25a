"""What `rigprof report` costs."""

import tempfile

import machines
from measuring import RIGPROF, Target, interleaved, wall_s

REPORT = [RIGPROF, "report", "--skip", "software"]
PEERS = ["sh", "-c", "PATH=$PATH:/usr/sbin; lscpu; lshw; dmidecode; lspci; lsblk"]


def ratio(name, ours, peer, most):
    ours_s, peer_s, _ = interleaved(wall_s, ours, peer, 15)
    return Target(name, ours_s / peer_s, "x", most=most,
                  beside=f"{ours_s * 1000:.1f} against {peer_s * 1000:.1f} ms")


def targets():
    yield ratio("against lscpu, lshw, dmidecode, lspci, lsblk", REPORT, PEERS, most=0.2)
    with tempfile.TemporaryDirectory() as folder:
        large, small = (machines.server(f"{folder}/{cpus}", cpus).root for cpus in (128, 32))
        yield ratio("a sysroot of 128 CPUs against one of 32", [*REPORT, "--sysroot", large],
                    [*REPORT, "--sysroot", small], most=5)
