"""What a process uses, as the kernel tells it."""

import contextlib
import os
import time
from pathlib import Path

MIB = 1 << 20


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads."""
    return time.clock_gettime((~pid << 3) | 2)  # The clock that clock_getcpuclockid(3) gives.


def _status_mib(pid: int, key: str) -> float:
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return int(status[key].split()[0]) / 1024


def memory_mib(pid: int) -> float:
    return _status_mib(pid, "VmRSS")


def peak_memory_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def written_bytes(pid: int) -> int:
    """What it has caused to be written to storage."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["write_bytes"])


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def disk_mib(folder: Path) -> float:
    """Blocks in use, so space that is reserved and not yet written counts too."""
    blocks = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            blocks += path.stat().st_blocks
    return blocks * 512 / MIB
