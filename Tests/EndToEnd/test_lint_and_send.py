"""`weir lint` and `weir send`."""

import gzip
import json
import subprocess

import pytest

from harness import BINARY, BUCKET, SECRET, Answer, free_port, run_weir, wait_until

MIXED = 't v=1 1\n\n# note\nt v=1,5 2\nt s="a\nb" 3\nt s="open\nt v=4 4'
LIMITED = {"name": "app", "secret": SECRET, "buckets": [BUCKET], "measurements": ["t"]}


def numbered(count):
    return [f"t,host=h{number % 7} v={number}i {number}" for number in range(count)]


@pytest.mark.parametrize("form", ["file", "gzip", "stdin", "gzip on stdin"])
def test_lint_names_each_bad_line(tmp_path, form):
    data = MIXED.encode()
    if "gzip" in form:
        data = gzip.compress(data[:10]) + gzip.compress(data[10:])
    (tmp_path / "in.lp").write_bytes(data)
    path, name = ("-", "<stdin>") if "stdin" in form else ("in.lp", "in.lp")
    done = run_weir("lint", path, stdin=data, cwd=tmp_path)
    first, second, summary = done.stdout.splitlines()
    assert first.startswith(f'{name}:4: field "v" has a comma')
    assert second.startswith(f'{name}:7: field "s" has a string with no closing quote')
    assert summary == f"{name}: 3 points valid, 2 lines refused"
    assert done.returncode == 1


def test_lint_warns_of_a_likely_precision_and_passes():
    done = run_weir("lint", "-", stdin="t v=1 1700000000\n")
    assert "--precision s would fit" in done.stdout
    assert done.returncode == 0
    assert "warning" not in run_weir("lint", "-p", "s", "-", stdin="t v=1 1700000000\n").stdout
    done = run_weir("lint", "-p", "s", "-", stdin="t v=1 1700000000000\n")
    assert "precision=ms would fit" in done.stdout
    assert done.returncode == 1


def test_lint_follows_lines_across_the_pieces_of_a_large_file():
    strings = f't s="{"x" * 100}\n{"y" * 100}" 1\n' * 30_000
    text = 't s="open\n' + "t v=1\n" * 900_000 + strings + "t v=" + "1" * 9_000_000 + "\nbad\nt v=1"
    report = json.loads(
        run_weir("lint", "--json", "-", stdin=gzip.compress(text.encode(), 1)).stdout
    )
    assert (report["accepted"], report["rejected"]) == (930_001, 3)
    assert [error["line"] for error in report["errors"]] == [1, 960_002, 960_003]
    assert "2 MiB" in report["errors"][1]["message"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("t v=1\n".encode("utf-16"), "UTF-16"),
        (b'{"v": 1}', "JSON"),
        (b"a;b\n1;2\n", "CSV"),
        (gzip.compress(b"t v=1\n")[:-5], "ends early"),
        (gzip.compress(b"t v=1\n")[:-8] + bytes(8), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lint_names_what_is_not_line_protocol(data, words):
    done = run_weir("lint", "-", stdin=data)
    assert words in done.stdout + done.stderr
    assert done.returncode == 1


def test_lint_goes_on_after_a_file_that_it_cannot_read(tmp_path):
    (tmp_path / "good.lp").write_text("t v=1\n")
    done = run_weir("lint", "missing.lp", ".", "good.lp", cwd=tmp_path)
    assert done.stdout == "good.lp: 1 point valid, 0 lines refused\n"
    assert "missing.lp: No such file" in done.stderr
    assert "Is a directory" in done.stderr
    assert done.returncode == 1


def test_send_finds_the_gateway_and_halves_what_is_too_large(weir):
    gateway = weir(token=LIMITED | {"max_body": "16KiB"})
    lines = numbered(6000)
    (gateway.folder / "in.lp.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    done = gateway.run("send", "in.lp.gz", "--precision", "ms")
    assert (done.returncode, done.stdout) == (0, "in.lp.gz: 6000 points stored, 0 lines refused\n")
    assert gateway.lines() == [
        f"{line.rsplit(' ', 1)[0]} {number * 10**6}" for number, line in enumerate(lines)
    ]


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
def test_send_reports_the_files_own_line_numbers(weir, dry_run):
    gateway = weir(token=LIMITED)
    text = MIXED + '\nt s="c\nd" 5\nother v=1\n'
    done = gateway.run("send", "-", "--json", "--batch-points", "3", *dry_run, stdin=text)
    report = json.loads(done.stdout)
    assert (done.returncode, report["accepted"], report["rejected"]) == (1, 4, 3)
    assert [error["line"] for error in report["errors"]] == [4, 7, 11]
    assert '"other"' in report["errors"][2]["message"]
    stored = b't v=1 1\nt s="a\nb" 3\nt v=4 4\nt s="c\nd" 5\n'
    assert gateway.delivered() == (b"" if dry_run else stored)


def test_send_retries_a_batch_under_one_key(scripted):
    answers = iter([None, 500, Answer(429, headers={"Retry-After": "1"}), 204, 204])
    server = scripted(lambda _: next(answers))
    options = ["--url", server.url, "--bucket", "a b&c", "--batch-points", "1"]
    done = run_weir("send", "-", *options, stdin="t v=1\nt v=2\n", env={"WEIR_TOKEN": "s3cret"})
    assert done.returncode == 0
    assert server.lines("a b&c") == ["t v=1", "t v=2"]
    keys = [received.headers["Idempotency-Key"] for received in server.requests]
    assert keys[:4] == [keys[0]] * 4
    assert keys[4] != keys[0]
    assert server.requests[3].time - server.requests[2].time >= 1
    assert server.requests[0].headers["Authorization"] == "Token s3cret"


def test_send_counts_a_partly_bad_batch_whose_first_answer_was_lost(weir, scripted):
    gateway = weir(token=LIMITED)

    def lossy_proxy(received):
        headers = {
            k: received.headers[k] for k in ("Idempotency-Key", "Dry-Run") if k in received.headers
        }
        answer = gateway.write(received.body, headers=headers)
        return None if received is proxy.requests[0] else Answer(answer.status, answer.body)

    proxy = scripted(lossy_proxy)
    done = run_weir(
        "send", "-", "--url", proxy.url, "-b", BUCKET, "--json", stdin="t v=1 1\nx v=1\n"
    )
    report = json.loads(done.stdout)
    assert (report["accepted"], report["rejected"], report["errors"][0]["line"]) == (1, 1, 2)
    assert gateway.lines() == ["t v=1 1"]


def test_send_stops_with_the_cause(gateway):
    def send(*options, stdin="t v=1\n"):
        done = gateway.run("send", "-", *options, stdin=stdin)
        assert "a-wrong-secret" not in done.stdout + done.stderr
        return done.returncode, done.stderr

    nowhere = f"127.0.0.1:{free_port()}"
    refused = f"cannot connect to {nowhere}: connection refused"
    for (code, message), expected in [
        (send(), (2, "--bucket")),
        (send("-b", BUCKET, "--token", "a-wrong-secret"), (4, "401")),
        (send("-b", BUCKET, "--url", gateway.url), (4, "401")),  # The file's secret stays at home.
        (send("-b", BUCKET, "--url", f"http://{nowhere}", "--retries", "1"), (4, refused)),
        (send("-b", BUCKET, stdin="t v=1 1700000000\n"), (1, "--precision s")),
    ]:
        assert code == expected[0], message
        assert expected[1] in message
    assert gateway.delivered() == b""


def test_send_does_not_wait_for_a_slow_pipe_to_end(gateway):
    command = [BINARY, "send", "-", "--bucket", BUCKET]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=gateway.folder) as sender:
        sender.stdin.write(b"t v=1 1\nt v=2")
        sender.stdin.flush()
        wait_until(lambda: gateway.lines() == ["t v=1 1"], "the first line")
        sender.stdin.write(b"2 2\n")
    assert sender.returncode == 0
    assert gateway.lines() == ["t v=1 1", "t v=22 2"]
