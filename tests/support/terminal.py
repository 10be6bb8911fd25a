"""A program on a pseudo-terminal of its own, and waiting for things to happen."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

PATIENCE_S = 30


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return outcome


def process_state(pid):
    """The letter that ps shows, or None once it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def default_signals():
    """For preexec_fn: a suite that was started in the background has inherited ignored signals."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    """`with Terminal(["sh"]) as terminal:` types with send() and reads with expect()."""

    def __init__(self, command, cwd, columns=80, **variables):
        def take_terminal():
            default_signals()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self.master, slave = os.openpty()
        self.unread = b""
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True, cwd=cwd,
            preexec_fn=take_terminal,
            env={"PATH": os.environ["PATH"], "HOME": str(cwd), "TERM": "xterm", **variables})
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        self.process.kill()
        self.process.wait()

    def send(self, keys):
        os.write(self.master, keys.encode())

    def _read_more(self):
        assert select.select([self.master], [], [], PATIENCE_S)[0], f"nothing came after {self.unread}"
        try:
            more = os.read(self.master, 65536)
        except OSError:  # EIO, once the other side is closed
            more = b""
        self.unread += more
        return more

    def expect(self, pattern):
        """Reads up to the pattern, and gives its match."""
        while not (match := re.search(pattern.encode(), self.unread)):
            assert self._read_more(), f"no {pattern!r} in {self.unread}"
        self.unread = self.unread[match.end():]
        return match

    def finish(self):
        """The exit code, and the rest of what was shown."""
        while self._read_more():
            pass
        return self.process.wait(PATIENCE_S), self.unread.decode().replace("\r\n", "\n")
