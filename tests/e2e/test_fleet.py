"""Several hosts in one report."""

import openpyxl
import pytest

from machines import CPU, dimm, server, smbios_table


@pytest.fixture
def fleet(rigprof, tmp_path):
    """Records a made-up machine for each host, with the given files changed."""
    def record(**hosts):
        for name, changes in hosts.items():
            tree = server(tmp_path / name, cpus=4)
            for path, contents in {"proc/sys/kernel/hostname": name, **changes}.items():
                tree[path] = contents
            rigprof("report", "--sysroot", name, "-o", "all/", "--skip", "software", check=True)
        return " ".join(rigprof("render", "all/").stdout.split())
    return record


OLD_BIOS = {"sys/firmware/dmi/tables/DMI": smbios_table(
    [dimm(f"CPU{s}_DIMM_{c}1", 32) for s in "01" for c in "AB"]).replace(b"2.4", b"2.1")}


def test_the_odd_one_out_leads_in_every_format_for_people(rigprof, fleet, tmp_path):
    text = fleet(n1={},
                 n2={"proc/uptime": "5.00 1.00", "proc/meminfo": "MemTotal: 130000400 kB\nSwapTotal: 0 kB"},
                 n3=OLD_BIOS, n4={})
    sentence = "n3: BIOS version 2.1, the other 3 have 2.4."
    assert text.count("Warning:") == 1 and text.index(sentence) < text.index("BIOS What n1, n2, n4 n3")

    rigprof("render", "all/", "-o", "all.html", "-o", "all.md", "-o", "all.xlsx", check=True)
    for name in ("all.html", "all.md"):
        written = (tmp_path / name).read_text().replace("\\", "")
        assert written.index(sentence) < written.index("rigprof report on n1")
    assert openpyxl.load_workbook(tmp_path / "all.xlsx")["findings"]["C2"].value == sentence


def test_hosts_that_are_alike_are_said_to_be_and_share_their_findings(fleet):
    text = fleet(**dict.fromkeys("ab", {f"{CPU}/intel_pstate/no_turbo": 1}))
    assert "The 2 hosts are alike." in text and text.count("All hosts: Turbo is off") == 1


def test_a_device_that_one_host_lacks_is_one_difference(fleet):
    spare = {"sys/class/net/eth1/device/uevent": "", "sys/class/net/eth1/mtu": 1500}
    text = fleet(a=spare, b={}, c=spare)
    assert "b: Network cards eth1 absent, the other 2 have present." in text and text.count("Warning:") == 1


def test_of_two_hosts_neither_is_the_usual_one(fleet):
    assert "b: BIOS version 2.1, against 2.4 (a)." in fleet(a={}, b=OLD_BIOS)


def test_rows_that_all_hosts_share_are_shown_when_there_is_nothing_else(rigprof, fleet):
    assert "CPU0_DIMM_A1" not in fleet(a={}, b={})
    assert "CPU0_DIMM_A1 size 32 GiB" in " ".join(rigprof("render", "--only", "dimms", "all/").stdout.split())
