"""Upstreams with `api = "file"`."""

import fcntl

from harness import wait_until


def test_a_file_torn_inside_a_string_keeps_only_whole_lines(weir):
    gateway = weir(start=False)
    folder = gateway.folder / "delivered"
    folder.mkdir()
    (folder / "metrics.lp").write_text('m v=1 1\nm s="first\nm v=9 9\nsec')
    gateway.start().write('m s="first\nm v=9 9\nsecond" 2').expect(204)
    gateway.wait_until_delivered()
    assert gateway.delivered() == b'm v=1 1\nm s="first\nm v=9 9\nsecond" 2\n'


def test_an_append_that_takes_long_delays_no_other_bucket(gateway):
    gateway.write("m v=1 1", "slow").expect(204)
    gateway.wait_until_delivered()
    with (gateway.folder / "delivered/slow.lp").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        gateway.write("m v=2 2", "slow").expect(204)
        gateway.write("m v=3 3", "quick").expect(204)
        wait_until(lambda: gateway.ledger()["delivered"] == 2, "the other bucket", timeout=15)
        assert file.read() == "m v=1 1\n"
    assert gateway.wait_until_delivered()["upstreams"]["main"]["retries"] == 0
    assert gateway.lines("slow") == ["m v=1 1", "m v=2 2"]
