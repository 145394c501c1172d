"""A real `weir serve`, in a folder of its own."""

import gzip as gzip_module
import os
import re
import signal
import ssl
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from . import toml
from .paths import BINARY
from .process import Process, ProcessError, free_port, is_listening, wait_until
from .web import Body, RawConnection, Response, request

BUCKET = "metrics"
SECRET = "secret-of-the-app-token"

_CRASH_REPORT = re.compile(r"(WARNING|ERROR|FATAL): \w+Sanitizer|Fatal error: |Program crashed")


def _check_for_crash(output: str) -> None:
    if report := _CRASH_REPORT.search(output):
        raise ProcessError(f"weir reported a fault:\n{output[report.start() :][:8000]}")


def run_weir(
    *arguments: str | Path,
    stdin: str | bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 60,
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end. Any exit code is returned, but a crash raises."""
    done = subprocess.run(
        [BINARY, *arguments],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        timeout=timeout,
    )
    stdout, stderr = (output.decode(errors="replace") for output in (done.stdout, done.stderr))
    _check_for_crash(stderr)
    if done.returncode < 0:
        raise ProcessError(f"weir died of signal {-done.returncode}:\n{stderr}")
    return subprocess.CompletedProcess(done.args, done.returncode, stdout, stderr)


class Gateway:
    """Configured by TOML text, by sections given as dictionaries, or both.

        Gateway(folder, rollup={"measurement": "cpu", "window": "1m"}, upstream=[first, second])

    Unless told otherwise it has free ports, two threads, a token `app` with `SECRET` that may
    write anywhere, and a file upstream `main`, which `lines()` reads. `wrapper` is a command to
    run it under, such as strace or prlimit.
    """

    def __init__(
        self,
        folder: Path,
        text: str = "",
        *,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str | Path] = (),
        binary: Path = BINARY,
        ports: tuple[int, int] | None = None,
        **sections: Any,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.config_path = folder / "weir.toml"
        self.log_path = folder / "weir.log"
        self.port, self.admin_port = ports or (free_port(), free_port())
        self.env = dict(env or {})
        self.wrapper = wrapper
        self.binary = binary
        self.pass_fds: Sequence[int] = ()
        self.process: Process | None = None
        self.config: dict[str, Any] = {
            "server": {
                "listen": f"127.0.0.1:{self.port}",
                "admin_listen": f"127.0.0.1:{self.admin_port}",
                "threads": 2,
            },
            "spool": {"dir": "weir-data"},
            "token": [{"name": "app", "secret": SECRET, "buckets": ["*"]}],
            "upstream": [{"name": "main", "api": "file", "url": str(folder / "delivered")}],
        }
        self.configure(text, **sections)

    def configure(self, text: str = "", **sections: Any) -> None:
        """Rewrites the file. `server` and `spool` are merged; other sections are replaced."""
        for name, section in [*tomllib.loads(text).items(), *sections.items()]:
            if name in ("server", "spool"):
                self.config[name].update(section)
            else:
                self.config[name] = section if isinstance(section, list) else [section]
        self.config_path.write_text(toml.dumps(self.config))

    # The process

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> Self:
        """Returns once both ports answer. If weir exits instead, raises with its log."""
        assert self.process is None, "already running"
        command = [*self.wrapper, self.binary, "serve", "--config", self.config_path]
        # The leak checker needs ptrace for itself, and fails under a tracer.
        is_traced = any(Path(word).name == "strace" for word in self.wrapper[:1])
        env = self.env | ({"ASAN_OPTIONS": "detect_leaks=0"} if is_traced else {})
        process = Process(command, self.log_path, env, self.pass_fds)
        process.wait_until_ready(lambda: is_listening(self.port) and self.admin("GET", "/health"))
        self.process = process
        return self

    def stop(self) -> None:
        """SIGTERM, which must end in exit code 0."""
        self.signal(signal.SIGTERM)
        if (code := self.wait_for_exit()) != 0:
            raise ProcessError(f"weir exited with {code} on SIGTERM:\n{self.log[-4000:]}")

    def kill(self) -> None:
        """`kill -9`."""
        self.signal(signal.SIGKILL)
        self.wait_for_exit()

    def restart(self, *, kill: bool = False) -> None:
        self.kill() if kill else self.stop()
        self.start()

    def reload(self, text: str = "", **sections: Any) -> Response:
        """`POST /reload`, after `configure` if any change is given."""
        if text or sections:
            self.configure(text, **sections)
        return self.admin("POST", "/reload")

    def signal(self, number: int) -> None:
        os.kill(self.pid, number)

    def wait_for_exit(self, timeout: float = 30) -> int:
        assert self.process is not None, "not running"
        process, self.process = self.process, None
        code = process.wait(timeout)
        _check_for_crash(self.log)
        return code

    def close(self) -> None:
        """Stops it if it runs. Raises if it ever crashed, or a sanitizer made a report."""
        if self.process is not None:
            self.stop()
        _check_for_crash(self.log)

    @property
    def pid(self) -> int:
        """Of weir itself, also under a wrapper that forks. Raises if it has died."""
        assert self.process is not None, "not running"
        if (code := self.process.exit_code) is not None:
            self.process = None
            _check_for_crash(self.log)
            raise ProcessError(f"weir ended by itself with {code}:\n{self.log[-4000:]}")
        pid = self.process.pid
        if self.wrapper and not Path(f"/proc/{pid}/exe").samefile(self.binary):
            return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
        return pid

    @property
    def log(self) -> str:
        """Standard output and error, of every start so far."""
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    @property
    def data(self) -> Path:
        return self.folder / str(self.config["spool"]["dir"])

    def run(self, *arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        """A `weir` command, run in this gateway's folder, where it finds `weir.toml`."""
        return run_weir(*arguments, cwd=self.folder, env=self.env, **options)

    # The client port

    @property
    def url(self) -> str:
        scheme = "https" if self.config["server"].get("tls_cert") else "http"
        return f"{scheme}://127.0.0.1:{self.port}"

    def request(self, method: str, path: str, body: Body = None, **options: Any) -> Response:
        """Any request, with no credentials added. Under TLS it trusts weir's own certificate."""
        if (certificate := self.config["server"].get("tls_cert")) and "tls" not in options:
            options["tls"] = ssl.create_default_context(cafile=self.folder / certificate)
        return request(method, self.url + path, body, **options)

    def write(
        self,
        lines: str | bytes | Sequence[str],
        bucket: str = BUCKET,
        *,
        route: str = "/api/v2/write",
        secret: str | None = SECRET,
        gzip: bool = False,
        headers: Mapping[str, str] | None = None,
        source: str | None = None,
        **params: object,
    ) -> Response:
        """Posts lines. Further keywords, such as `precision`, go into the query."""
        text = lines if isinstance(lines, str | bytes) else "".join(f"{line}\n" for line in lines)
        body = text.encode() if isinstance(text, str) else text
        sent = {} if secret is None else {"Authorization": f"Token {secret}"}
        if gzip:
            body, sent["Content-Encoding"] = gzip_module.compress(body, 1), "gzip"
        params["db" if route in ("/write", "/api/v3/write_lp") else "bucket"] = bucket
        sent.update(headers or {})
        return self.request("POST", route, body, params=params, headers=sent, source=source)

    def connect(self, **options: Any) -> RawConnection:
        return RawConnection(self.port, **options)

    # The admin port

    @property
    def admin_url(self) -> str:
        return f"http://127.0.0.1:{self.admin_port}"

    def admin(self, method: str, path: str, body: Body = None, **options: Any) -> Response:
        """Sends the configured `admin_secret`, unless `headers` are given."""
        if secret := self.config["server"].get("admin_secret"):
            options.setdefault("headers", {"Authorization": f"Bearer {secret}"})
        return request(method, self.admin_url + path, body, **options)

    def stats(self) -> Any:
        return self.admin("GET", "/stats").expect(200).json()

    def health(self) -> Any:
        return self.admin("GET", "/health").json()

    def metrics(self) -> dict[str, float]:
        """Each sample under its name and labels, as `/metrics` spells them."""
        lines = self.admin("GET", "/metrics").expect(200).text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def ledger(self, upstream: str = "main") -> Any:
        """That upstream's part of `/stats`, which must balance whenever it is read."""
        ledger = self.stats()["upstreams"][upstream]
        terms = ("delivered", "dead_lettered", "dropped", "pending")
        assert ledger["enqueued"] == sum(ledger[term] for term in terms), ledger
        return ledger

    def flush(self, timeout: float = 60) -> None:
        self.admin("POST", "/flush", timeout=timeout).expect(204)

    def wait_until_delivered(self, *upstreams: str, flush: bool = True, timeout: float = 30) -> Any:
        """Flushes the rollups, then waits until these upstreams (or all) have nothing pending.

        Returns `/stats`.
        """
        if flush:
            self.flush(max(timeout, 60))
        names = upstreams or list(self.stats()["upstreams"])
        wait_until(
            lambda: all(self.ledger(name)["pending"] == 0 for name in names),
            lambda: f"delivery: {self.stats()['upstreams']}",
            timeout,
        )
        return self.stats()

    def delivered(self, bucket: str = BUCKET) -> bytes:
        """Waits for delivery, and returns what the default file upstream holds for a bucket."""
        self.wait_until_delivered("main")
        path = self.folder / "delivered" / f"{quote(bucket, safe='')}.lp"
        return path.read_bytes() if path.exists() else b""

    def lines(self, bucket: str = BUCKET) -> list[str]:
        """`delivered`, cut at each newline."""
        return self.delivered(bucket).decode().split("\n")[:-1]
