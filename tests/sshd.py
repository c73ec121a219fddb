"""A board for tests: a real sshd on loopback, which sees none of the host's folders."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
SSHD = "/usr/sbin/sshd"
# Where a board sees its own folder.
OWN = "/mnt"
# With processes of its own, all of which end with the tests.
APART = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


@cache
def _reaches_an_index():
    words = [sys.executable, "-m", "pip", "index", "versions", "--retries=0", "msgspec"]
    return not subprocess.run(words, capture_output=True).returncode


def require_boards():
    if not os.path.exists(SSHD) or subprocess.run([*APART, "true"]).returncode:
        pytest.skip("needs OpenSSH's server, and root for namespaces")
    if not _reaches_an_index():
        pytest.skip("pip reaches no index, from which a board's libraries come")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class TestBoard:
    """`mounts` are more commands for its namespace. Programs in its folder `bin` come first on its PATH."""

    __test__ = False

    def __init__(self, folder, name="pi", mounts=()):
        require_boards()
        self.folder, self.name, self.port, self._mounts = folder, name, free_port(), list(mounts)
        self.home, self.config, self.log = folder / "home", folder / "ssh config", folder / "sshd.log"
        self.entry = {"ssh": name, "ssh_config": str(self.config)}
        for own in ("home", "bin"):
            (folder / own).mkdir(parents=True, exist_ok=True)
        for key in ("host_key", "key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host_key.pub').read_text()}")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {OWN}/host_key\nAuthorizedKeysFile {OWN}/key.pub\n"
            f"StrictModes no\nUsePAM no\nPidFile none\nSetEnv PATH={OWN}/bin:/usr/bin:/bin\n"
        )
        self.config.write_text(
            f'Host {name}\n  HostName 127.0.0.1\n  Port {self.port}\n  IdentityFile "{folder}/key"\n'
            f'  IdentitiesOnly yes\n  UserKnownHostsFile "{folder}/known_hosts"\n'
        )
        (folder / "boot_id").write_text(str(uuid.uuid4()))  # so that it counts as another machine
        self._mounts.append(f"mount --bind {OWN}/boot_id /proc/sys/kernel/random/boot_id")

    def start(self):
        hidden = dict.fromkeys(["/tmp", tempfile.gettempdir(), str(ROOT), sys.prefix])
        script = [
            f"mount --bind {shlex.quote(str(self.folder))} {OWN}",
            *self._mounts,
            "mount -t tmpfs none /run && mkdir /run/sshd",
            f"mount --rbind {OWN}/home ~",
            *(f"(! test -d {path} || mount -t tmpfs none {path})" for path in map(shlex.quote, hidden)),
            f"exec {SSHD} -D -E {OWN}/sshd.log -f {OWN}/sshd_config",
        ]
        self._process = subprocess.Popen([*APART, "sh", "-ec", "\n".join(script)], cwd="/")
        while not self._answers():
            assert self._process.poll() is None
            time.sleep(0.02)

    def _answers(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def named(self, word):
        """Its processes that have the word in their command."""
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] if word in " ".join(process.cmdline()) else []
        return found

    def stop(self):
        """As when its plug is pulled."""
        self._process.kill()
        self._process.wait()
        # Its sshd ends a moment later, and would answer `start` in place of the new one.
        while self._answers():
            time.sleep(0.02)

    def ends(self, word):
        """Whether those processes end within half a minute, well before a silent host would end them."""
        deadline = time.monotonic() + 30
        while self.named(word) and time.monotonic() < deadline:
            time.sleep(0.02)
        return not self.named(word)

    @property
    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def arm_board(folder):
    """Debian's aarch64 Python under qemu-user, with a Cortex-A72's `cpuinfo`."""
    if not (shutil.which("qemu-aarch64-static") and shutil.which("mmdebstrap")):
        pytest.skip("needs qemu-user-static and mmdebstrap")
    board, root = TestBoard(folder, "arm"), folder / "arm"
    bootstrap = ["mmdebstrap", "--quiet", "--mode=root", "--variant=extract", "--arch=arm64"]
    sources = [
        path
        for path in (Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("debian*"))
        if path.is_file()
    ]
    done = subprocess.run(
        [*bootstrap, "--include=python3,libstdc++6", "bookworm", root, *sources],
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    if done.returncode:
        pytest.skip(f"Debian's arm64 packages are not within reach: {done.stderr[-200:]}")
    (root / "proc").mkdir(exist_ok=True)
    core = "Features\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    core += "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
    (root / "proc" / "cpuinfo").write_text(
        "".join(f"processor\t: {number}\n{core}" for number in range(os.cpu_count()))
    )
    (root / "proc" / "device-tree").mkdir()
    (root / "proc" / "device-tree" / "model").write_text("Emulated board\0")
    qemu = f"qemu-aarch64-static -cpu cortex-a72 -L {OWN}/arm -0 {OWN}/bin/python3"
    (folder / "bin" / "python3").write_text(
        f'#!/bin/sh\nPYTHONHOME={OWN}/arm/usr exec {qemu} {OWN}/arm/usr/bin/python3.11 "$@"\n'
    )
    (folder / "bin" / "python3").chmod(0o755)
    return board


def measure_on(project, *boards, **entry):
    project.config["hardware"] = {board.name: board.entry | entry for board in boards}
    project.config["benchmark"] |= {"hardware": ["local", *(board.name for board in boards)]}
    return project
