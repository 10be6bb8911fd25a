"""Our readings of real NVIDIA GPUs, against nvidia-smi's just before and after."""

import shutil
import subprocess

import pytest

MIB, MHZ = 1 << 20, 10**6
TEXTS = {"uuid": "uuid", "name": "name", "driver_version": "driver_version"}
# Our key: their name, our units in one of theirs, and how far it may move between readings, in theirs.
NUMBERS = {
    "utilization_percent": ("utilization.gpu", 1, 15),
    "memory_total_bytes": ("memory.total", MIB, 1),
    "memory_used_bytes": ("memory.used", MIB, 64),
    "power_watts": ("power.draw", 1, 25),
    "power_limit_watts": ("enforced.power.limit", 1, 0.1),
    "temperature_celsius": ("temperature.gpu", 1, 2),
    "memory_temperature_celsius": ("temperature.memory", 1, 2),
    "fan_percent": ("fan.speed", 1, 5),
    "max_clock_hz": ("clocks.max.sm", MHZ, 0),
    "memory_clock_hz": ("clocks.mem", MHZ, 0),
    "pcie_max_generation": ("pcie.link.gen.max", 1, 0),
    "pcie_width": ("pcie.link.width.current", 1, 0),
    "pcie_max_width": ("pcie.link.width.max", 1, 0),
    "ecc_corrected": ("ecc.errors.corrected.volatile.total", 1, 0),
    "ecc_uncorrected": ("ecc.errors.uncorrected.volatile.total", 1, 0),
}


def smi(kind, names):
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode:
        pytest.skip("there is no NVIDIA GPU with nvidia-smi here")
    text = subprocess.check_output(["nvidia-smi", f"--query-{kind}={','.join(names)}",
                                    "--format=csv,noheader,nounits"], text=True)
    return [dict(zip(names, line.split(", "))) for line in text.splitlines()]


def test_readings_agree(rigprof):
    names = [*TEXTS.values(), "pci.bus_id", *(name for name, _, _ in NUMBERS.values())]
    before, ours, after = smi("gpu", names), rigprof.json("top", "--once")["gpus"], smi("gpu", names)
    assert len(ours) >= len(before)
    for first, gpu, last in zip(before, ours, after):
        assert {key: gpu[key] for key in TEXTS} == {key: first[name] for key, name in TEXTS.items()}
        assert first["pci.bus_id"].lower().endswith(gpu["address"])
        for key, (name, unit, slack) in NUMBERS.items():
            if first[name][0].isdigit():
                low, high = sorted([float(first[name]), float(last[name])])
                assert low - slack <= gpu[key] / unit <= high + slack, key


def test_processes_that_stay_are_listed(rigprof):
    def pids():
        return {int(row["pid"]) for row in smi("compute-apps", ["pid"])}
    before, ours, after = pids(), rigprof.json("top", "--once")["gpu_processes"], pids()
    assert before & after <= {row["pid"] for row in ours}
