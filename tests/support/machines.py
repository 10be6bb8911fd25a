"""Made-up machines, as folders for --sysroot."""

import struct
from pathlib import Path

CPU = "sys/devices/system/cpu"
NODE = "sys/devices/system/node"
PCI = "sys/devices/pci0000:00"
SERIAL, MAC, HOST, SECRET_WORD = "SN73519842", "0c:42:a1:9e:77:10", "node17", "hunter2"
X86_FLAGS = ("lm cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 avx avx2 bmi1 bmi2 f16c fma abm movbe xsave "
             "avx512f avx512bw avx512cd avx512dq avx512vl amx_tile")


class Tree:
    """`tree["a/b"] = 1` writes a file, with the folders above it."""

    def __init__(self, root):
        self.root = Path(root)

    def __setitem__(self, path, contents):
        data = contents if isinstance(contents, bytes) else f"{contents}\n".encode()
        self.make_room(path).write_bytes(data)

    def make_room(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path

    def fill(self, folder, **files):
        for name, contents in files.items():
            self[f"{folder}/{name}"] = contents

    def link(self, path, target):
        self.make_room(path).symlink_to("../" * path.count("/") + target)

    def set_register(self, cpu, address, value):
        path = self.make_room(f"dev/cpu/{cpu}/msr")
        path.touch()
        with path.open("r+b") as file:
            file.seek(address)
            file.write(struct.pack("<Q", value))


def smbios_entry(kind, length, fields, strings=()):
    """`fields` maps offsets to (struct format, value)."""
    entry = bytearray([kind, length] + [0] * (length - 2))
    for offset, (form, value) in fields.items():
        struct.pack_into(f"<{form}", entry, offset, value)
    return bytes(entry) + ("\0".join(strings) + "\0\0").encode()


def dimm(locator, gib, rated=4800, configured=4800, bank="NODE 0"):
    fields = {0x0C: ("H", 0x7FFF if gib else 0), 0x1C: ("I", gib * 1024), 0x10: ("B", 1), 0x11: ("B", 2),
              0x12: ("B", 0x22), 0x15: ("H", rated), 0x20: ("H", configured), 0x18: ("B", 3), 0x1B: ("B", 2)}
    return smbios_entry(17, 0x28, fields, [locator, bank, f"{SERIAL}-dimm"])


def smbios_table(dimms):
    return b"".join([
        smbios_entry(0, 0x18, {4: ("B", 1), 5: ("B", 2), 8: ("B", 3)}, ["Acme", "2.4", "01/02/2025"]),
        smbios_entry(1, 0x1B, {4: ("B", 1), 5: ("B", 2), 7: ("B", 3), 8: ("16s", b"0123456789abcdef")},
                     ["Acme", "R1", SERIAL]),
        smbios_entry(11, 5, {4: ("B", 1)}, [f"tag {SERIAL}"]),
        *dimms,
        smbios_entry(127, 4, {})])


def add_cpu(tree, cpu, cores, per_socket):
    core, folder = cpu % cores, f"{CPU}/cpu{cpu}"
    first = core // per_socket * per_socket
    siblings = f"{core},{core + cores}"
    in_socket = f"{first}-{first + per_socket - 1},{first + cores}-{first + cores + per_socket - 1}"
    tree.fill(f"{folder}/topology", physical_package_id=core // per_socket, thread_siblings_list=siblings)
    tree[f"{NODE}/node{core // per_socket}/cpulist"] = in_socket
    caches = [(1, "Data", "48K", siblings), (2, "Unified", "2048K", siblings),
              (3, "Unified", "30720K", in_socket)]
    for index, (level, kind, size, sharing) in enumerate(caches):
        tree.fill(f"{folder}/cache/index{index}", level=level, type=kind, size=size, shared_cpu_list=sharing)
    tree.fill(f"{folder}/cpufreq", scaling_driver="intel_pstate", scaling_governor="performance",
              energy_performance_preference="performance", base_frequency=2000000, cpuinfo_min_freq=800000,
              cpuinfo_max_freq=3800000, scaling_min_freq=800000, scaling_max_freq=3800000)
    tree.fill(f"{folder}/cpuidle/state0", name="C1", latency=1, residency=2, disable=0)
    tree.fill(f"{folder}/thermal_throttle", core_throttle_count=0, package_throttle_count=0)
    tree.fill(folder, online=1, **{"power/energy_perf_bias": 0})


def add_pci(tree, address, vendor, device, kind, node, lanes=16):
    tree.fill(f"{PCI}/{address}", vendor=vendor, device=device, numa_node=node, current_link_width=lanes,
              max_link_width=lanes, current_link_speed="32.0 GT/s PCIe", max_link_speed="32.0 GT/s PCIe",
              **{"class": kind})
    tree.link(f"sys/bus/pci/devices/{address}", f"{PCI}/{address}")
    return f"{PCI}/{address}"


def add_devices(tree):
    add_pci(tree, "0000:9b:00.0", "0x10de", "0x2330", "0x030200", node=1)
    add_pci(tree, "0000:02:00.0", "0x1a03", "0x2000", "0x030000", node=0, lanes=1)
    accelerator = add_pci(tree, "0000:6a:01.0", "0x8086", "0x0b25", "0x088000", node=0)
    tree[f"{accelerator}/dsa0/wq0.0/state"] = "enabled"

    card = add_pci(tree, "0000:1b:00.0", "0x15b3", "0x1021", "0x020000", node=0)
    tree.fill(card, **{"msi_irqs/40": "msix", "infiniband/mlx5_0/ports/1/state": "4: ACTIVE",
                       "infiniband/mlx5_0/ports/1/rate": "400 Gb/sec (4X NDR)"})
    tree["proc/irq/40/smp_affinity_list"] = "2-3"
    tree.fill(f"{card}/net/eth0", speed=100000, mtu=9000, operstate="up", address=MAC,
              **{"queues/rx-0/rps_cpus": "00", "queues/tx-0/xps_cpus": "03", "queues/tx-1/xps_cpus": "10"})
    for kind, name in (("net", "eth0"), ("infiniband", "mlx5_0")):
        tree.link(f"{card}/{kind}/{name}/device", card)
        tree.link(f"sys/class/{kind}/{name}", f"{card}/{kind}/{name}")

    drive = add_pci(tree, "0000:c1:00.0", "0x144d", "0xa80a", "0x010802", node=1, lanes=4)
    controller = f"{drive}/nvme/nvme0"
    tree.fill(controller, model="Fast Disk   ", serial=f"{SERIAL}-disk", firmware_rev="1.7")
    tree.fill(f"{controller}/nvme0n1", size=2 ** 31,
              **{"queue/scheduler": "[none] kyber", "queue/rotational": 0})
    tree.link(f"{controller}/nvme0n1/device", controller)
    tree.link("sys/block/nvme0n1", f"{controller}/nvme0n1")


def server(root, cpus=8):
    """A two-socket Sapphire Rapids with nothing amiss."""
    tree = Tree(root)
    for cpu in range(cpus):
        add_cpu(tree, cpu, cpus // 2, cpus // 4)
    tree.fill(CPU, online=f"0-{cpus - 1}", present=f"0-{cpus - 1}", isolated="",
              **{"smt/control": "on", "intel_pstate/no_turbo": 0, "vulnerabilities/meltdown": "Not affected"})
    for node in (0, 1):
        tree.fill(f"{NODE}/node{node}", distance=["10 21", "21 10"][node],
                  meminfo=f"Node {node} MemTotal: 65000000 kB")
    for domain in (0, 1):
        tree.fill(f"{CPU}/intel_uncore_frequency/uncore0{domain}", package_id=domain, min_freq_khz=800000,
                  max_freq_khz=2500000, elc_low_threshold_percent=10, elc_high_threshold_percent=95)
    tree.fill("sys/class/powercap/intel-rapl:0", name="package-0", constraint_0_max_power_uw=350000000,
              constraint_0_power_limit_uw=300000000)
    tree.fill("sys/class/hwmon/hwmon0", name="coretemp", temp1_input=45500, temp1_label="Package id 0",
              temp1_crit=100000, temp1_crit_alarm=0)
    tree.fill("sys/bus/cxl/devices/mem0", serial="0x7351", **{"ram/size": "0x400000000"})
    tree.fill("sys/bus/event_source/devices",
              **{"cpu/type": 4, "uncore_imc_0/type": 5, "uncore_imc_1/type": 6})
    tree["sys/kernel/mm/transparent_hugepage/enabled"] = "always [madvise] never"
    tree["sys/firmware/dmi/tables/DMI"] = smbios_table(
        [dimm(f"CPU{s}_DIMM_{c}1", 32) for s in "01" for c in "AB"])
    tree["etc/os-release"] = 'NAME="Test"\nPRETTY_NAME="Test Linux 9"'
    tree.fill("proc", meminfo="MemTotal:       130000000 kB\nSwapTotal: 0 kB", uptime="100.00 1.00",
              cmdline=f"root=/dev/nvme0n1 password={SECRET_WORD}",
              cpuinfo="".join(f"processor\t: {cpu}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\n"
                              "model\t\t: 143\nmodel name\t: Intel(R) Xeon(R) Gold\nstepping\t: 8\n"
                              f"flags\t\t: {X86_FLAGS}\n\n"
                              for cpu in range(cpus)))
    tree.fill("proc/sys/kernel", hostname=HOST, osrelease="6.8.0")
    tree.fill("proc/self", cgroup="0::/job", mountinfo=(
        "1 0 259:0 / / rw - ext4 /dev/nvme0n1 rw,nodiscard\n"
        "2 1 0:9 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
        f"3 1 0:8 / /scratch/{HOST} rw - nfs4 filer3:/export rw,addr=10.1.2.3"))
    tree.fill("proc/77", cmdline=f"python3\0--token\0{SECRET_WORD}\0".encode(), status="Uid:\t1000\t1000",
              stat="77 (python3) R 1 " + "0 " * 9 + "2000 500 0 0 0 0 1 0 5000 0 256 " + "0 " * 28)
    add_devices(tree)
    return tree


def working_server(root, n):
    """What telemetry samples, at the nth step. One of two CPUs is flat out, and an energy counter wraps."""
    def grown(*steps):
        return " ".join(str(n * step) for step in steps)

    tree = Tree(root)
    tree["proc/sys/kernel/hostname"] = HOST
    tree["proc/stat"] = (f"cpu  {90 * n} 0 {20 * n} {90 * n} 0 0 0 0 0 0\n"
                         f"cpu0 {85 * n} 0 {15 * n} 0 0 0 0 0 0 0\n"
                         f"cpu1 {5 * n} 0 {5 * n} {90 * n} 0 0 0 0 0 0\nintr {500 * n} 0\nctxt {900 * n}\n"
                         f"processes {3 * n}\nprocs_running 2\nprocs_blocked 0\nsoftirq {600 * n} 0")
    kinds = "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU".split()
    tree["proc/softirqs"] = "   CPU0 CPU1" + "".join(f"\n {kind}: {20 * n} {40 * n}" for kind in kinds)
    tree["proc/vmstat"] = (f"pgpgin {64 * n}\npgpgout 0\npswpin 0\npswpout 0\n"
                           f"pgfault {50 * n}\npgmajfault {n}\noom_kill 0")
    gibibytes = {"MemTotal": 64, "MemFree": 30, "MemAvailable": 40, "Buffers": 1, "Cached": 9,
                 "SwapTotal": 2, "SwapFree": 2, "Dirty": 0}
    tree["proc/meminfo"] = "\n".join(f"{key}: {size << 20} kB" for key, size in gibibytes.items())
    stalls = "\n".join(f"{kind} avg10=0.00 total={20000 * n}" for kind in ("some", "full"))
    tree.fill("proc/pressure", cpu=stalls, memory=stalls, io=stalls)
    tree["proc/diskstats"] = "8 0 sda " + grown(10, 0, 80, 20, 4, 0, 2048, 8, 0, 25, 28)
    tree["proc/net/dev"] = "Inter-|\n face |\n  eth0: " + grown(3000, 3, *[0] * 6, 7000, 7, *[0] * 6)
    tree[f"{CPU}/online"] = "0-1"
    for cpu in range(2):
        tree[f"{CPU}/cpu{cpu}/cpufreq/scaling_cur_freq"] = 3000000 - 1000000 * cpu
        tree[f"{CPU}/cpu{cpu}/thermal_throttle/core_throttle_count"] = 5
        tree.fill(f"{CPU}/cpu{cpu}/cpuidle/state0", name="C6", time=200000 * cpu * n)
    for zone, name, joules in (("0", "package-0", (30 * n + 950) % 1000), ("0:0", "dram", 4 * n)):
        tree.fill(f"sys/class/powercap/intel-rapl:{zone}", name=name, energy_uj=joules * 10**6,
                  max_energy_range_uj=10**9)
    tree.fill("sys/class/hwmon/hwmon0", name="coretemp", temp1_label="Package id 0", temp1_input=61500,
              temp1_crit=100000)
    return tree
