"""Child processes, the ports they listen on, and waiting for them."""

import itertools
import os
import signal
import socket
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")


class ProcessError(AssertionError):
    """A process ended, or failed to end, against expectation."""


def wait_until(
    condition: Callable[[], T | None], what: str | Callable[[], str] = "", timeout: float = 30
) -> T:
    """Returns the first true value of `condition`. `what` explains a timeout."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            subject = what() if callable(what) else what
            raise TimeoutError(f"waited {timeout:g} s for {subject or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _unused_ports() -> Iterator[int]:
    # The ports lie below the kernel's ephemeral range, so no outgoing connection takes one while
    # its server restarts. Holding a block's first port keeps parallel runs out of that block.
    block = 400
    for first in range(12_000, 32_000, block):
        with socket.socket() as claim:
            try:
                claim.bind(("127.0.0.1", first))
            except OSError:
                continue
            yield from filter(is_free, itertools.cycle(range(first + 1, first + block)))
    raise OSError("every block of ports is taken")


_ports = _unused_ports()
_ports_lock = threading.Lock()


def free_port() -> int:
    """A loopback port that nothing listens on, and that no parallel run will be given."""
    with _ports_lock:
        return next(_ports)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A server in a process group of its own, with its output appended to a file."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = log.stem
        self._log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env={**os.environ, **(env or {})},
                pass_fds=pass_fds,
                start_new_session=True,
            )
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def exit_code(self) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        return self._child.poll()

    def wait_until_ready(self, ready: Callable[[], object], timeout: float = 60) -> None:
        """Polls `ready`, for which a refused connection means not yet. Kills it on failure."""

        def is_ready() -> bool:
            if self.exit_code is not None:
                raise ProcessError(f"{self.name} exited with {self.exit_code}:\n{self.log[-4000:]}")
            try:
                return bool(ready())
            except OSError:
                return False

        try:
            wait_until(is_ready, lambda: f"{self.name} to start:\n{self.log[-4000:]}", timeout)
        except BaseException:
            self.kill()
            raise

    def wait(self, timeout: float = 30) -> int:
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise ProcessError(f"{self.name} did not exit within {timeout:g} s") from None

    def stop(self, timeout: float = 30) -> int:
        self._child.terminate()
        return self.wait(timeout)

    def kill(self) -> None:
        """SIGKILL, to its children too."""
        if self.exit_code is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()


class RestartableServer(ABC):
    """Keeps its port and its data across `stop` and `start`."""

    process: Process | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    @abstractmethod
    def start(self) -> Self:
        """Sets `process` once it is ready."""

    def stop(self) -> None:
        if self.process is not None:
            self.process.stop()
            self.process = None

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process = None
