"""Every other test relies on the harness to notice that weir has gone wrong."""

import signal

import pytest

from harness import Gateway, ProcessError, wait_until


def test_a_death_that_no_test_asked_for_is_noticed(tmp_path):
    with pytest.raises(ProcessError, match="ended by itself"), Gateway(tmp_path) as gateway:
        gateway.signal(signal.SIGKILL)
        wait_until(lambda: gateway.process.exit_code)


@pytest.mark.parametrize(
    "report",
    [
        "WARNING: ThreadSanitizer: data race (pid=7)",
        "==7==ERROR: AddressSanitizer: heap-use-after-free",
        "==7==ERROR: LeakSanitizer: detected memory leaks",
    ],
)
def test_a_sanitizer_report_is_noticed_even_after_kill_9(tmp_path, report):
    gateway = Gateway(tmp_path).start()
    with gateway.log_path.open("a") as log:
        print(report, file=log)
    with pytest.raises(ProcessError, match="Sanitizer"):
        gateway.kill()
