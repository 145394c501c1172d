"""The runbook's procedures, step by step."""

import tomllib

from harness import SECRET, wait_until


def new_token(gateway, name):
    """Its entry, and its secret."""
    done = gateway.run("token", name, "--buckets", "site")
    [secret] = [word for word in done.stderr.split() if word.startswith("weir_")]
    return done.stdout, secret


def test_add_a_token_and_rotate_its_secret(gateway):
    def statuses(*secrets):
        return [gateway.write("visit n=1i", "site", secret=secret).status for secret in secrets]

    entry, old = new_token(gateway, "web")
    with gateway.config_path.open("a") as file:
        file.write(entry)
    assert gateway.reload().status < 300
    assert statuses(old, SECRET) == [204, 204]

    next_entry, new = new_token(gateway, "web")
    [token], [next_token] = (tomllib.loads(text)["token"] for text in (entry, next_entry))
    both = [token["secret_sha256"], next_token["secret_sha256"]]
    gateway.reload(token=token | {"secret_sha256": both})
    assert statuses(old, new) == [204, 204]
    gateway.reload(token=next_token)
    assert statuses(old, new) == [401, 204]


def test_move_to_another_influxdb(weir, scripted):
    old, new = scripted(lambda _: 503), scripted()
    gateway = weir(upstream=old.upstream("old"))
    gateway.write("m v=1 1").expect(204)
    gateway.reload(upstream=[old.upstream("old"), new.upstream("new")])
    gateway.write("m v=2 2").expect(204)
    gateway.reload(upstream=[old.upstream("old", buckets=["none"]), new.upstream("new")])
    gateway.write("m v=3 3").expect(204)
    old.script = lambda _: 204
    gateway.wait_until_delivered()
    gateway.reload(upstream=new.upstream("new"))

    assert list(gateway.stats()["upstreams"]) == ["new"]
    assert (old.lines(), new.lines()) == (["m v=1 1", "m v=2 2"], ["m v=2 2", "m v=3 3"])


def test_give_up_an_upstream_that_is_gone_for_good(weir, scripted):
    gone, new = scripted(lambda _: 503), scripted()
    gateway = weir(upstream=[gone.upstream("gone"), new.upstream("new")])
    gateway.write("m v=1 1").expect(204)
    assert "weir spool forget gone" in gateway.reload(upstream=new.upstream("new")).expect(400).text

    done = gateway.run("spool", "forget", "gone")
    assert done.returncode == 0, done.stderr
    assert list(gateway.stats()["upstreams"]) == ["new"]


def test_correct_dead_letters_and_send_them_again(weir, db):
    db.write("m v=1 1").expect(204)
    gateway = weir(upstream=db.upstream())
    gateway.write("m v=2i 2").expect(204)
    wait_until(lambda: gateway.ledger()["dead_lettered"] == 1, "the dead letter")
    assert "field type conflict" in gateway.run("dead", "ls").stdout

    corrected = gateway.run("dead", "cat").stdout.replace("2i", "2")
    done = gateway.run("send", "-", "--bucket", "metrics", "--token", SECRET, stdin=corrected)
    assert done.returncode == 0, done.stderr
    gateway.wait_until_delivered()
    assert [point["v"] for point in db.points("m")] == [1, 2]
