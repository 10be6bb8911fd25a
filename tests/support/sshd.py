"""A private OpenSSH server on loopback."""

import getpass
import os
import socket
import subprocess
from pathlib import Path

from terminal import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def make_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Sshd:
    """`options` are rigprof's for reaching it. Every host name leads to it. `wrapper` starts the server."""

    def __init__(self, folder, *settings, wrapper=(), **variables):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(exist_ok=True)
        self.cache = self.folder / "cache"
        self.key = self.folder / "key"
        (self.folder / "authorized").write_text(make_key(self.key))
        (self.folder / "known_hosts").write_text(f"server {make_key(self.folder / 'host_key')}")
        variables = {"HOME": self.folder, "XDG_CACHE_HOME": self.cache, **variables}
        (self.folder / "sshd_config").write_text("\n".join([
            *settings, f"ListenAddress 127.0.0.1:{self.port}", f"HostKey {self.folder}/host_key",
            "PidFile none",
            f"AuthorizedKeysFile {self.folder}/authorized", "StrictModes no", "PasswordAuthentication no",
            "KbdInteractiveAuthentication no", "KexAlgorithms curve25519-sha256",
            "SetEnv " + " ".join(f"{name}={value}" for name, value in variables.items())]))
        self.options = self.client()
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.log = (self.folder / "log").open("w")
        self.process = subprocess.Popen([*wrapper, "/usr/sbin/sshd", "-De", "-f",
                                         self.folder / "sshd_config"],
                                        stderr=self.log)
        wait_until(lambda: accepts(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def client(self, *settings, key=True):
        """Options for a config that starts with these settings."""
        path = self.folder / f"ssh_config{len(list(self.folder.glob('ssh_config*')))}"
        path.write_text("\n".join([
            *settings, "Host *", "HostName 127.0.0.1", f"Port {self.port}", f"User {getpass.getuser()}",
            "HostKeyAlias server", f"UserKnownHostsFile {self.folder}/known_hosts",
            "GlobalKnownHostsFile none",
            "IdentityAgent none", f"IdentityFile {self.key if key else 'none'}"]))
        return ["--ssh-config", path]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self.log.close()
