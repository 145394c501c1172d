"""InfluxDB gets through weir what a direct write would give it."""

import base64
import json
import random
import re

import pytest

# InfluxDB is slow to make a shard, and some samples span years.
ONE_SHARD = 'ALTER RETENTION POLICY autogen ON "{}" SHARD DURATION 5200w'


@pytest.fixture
def database(influx):
    """Makes databases that keep all times in a few shards."""
    made = []

    def make(server=influx):
        made.append(server.database())
        made[-1].query(ONE_SHARD.format(made[-1].name))
        return made[-1]

    yield make
    for each in made:
        if each.server is influx:
            each.drop()


def read_stored(line):
    """A stored line as the corpus describes a point."""
    name = r"(?:\\[, =]|[^, =])+"
    parts = re.fullmatch(r"((?:\\[, ]|[^, ])++)((?:\\ |[^ ])*+) (.*) (-?\d+)", line, re.S)

    def unescape(text):
        return re.sub(r"\\([, =])", r"\1", text)

    def value(text):
        if text[0] == '"':
            return {"type": "string", "value": re.sub(r'\\([\\"])', r"\1", text[1:-1])}
        if text[0] in "tTfF":
            return {"type": "bool", "value": text[0] in "tT"}
        if text[-1] in "iu":
            return {"type": {"i": "int", "u": "uint"}[text[-1]], "value": str(int(text[:-1]))}
        return {"type": "float", "value": float(text)}

    fields = re.findall(rf'({name})=("(?:\\.|[^"\\])*"|[^,]+)', parts[3], re.S)
    return {
        "name": unescape(parts[1]),
        "tags": {unescape(k): unescape(v) for k, v in re.findall(rf",({name})=({name})", parts[2])},
        "fields": {unescape(key): value(text) for key, text in fields},
        "time": parts[4],
    }


def expected_points(case, body):
    """What weir stores of a case that it accepts whole; None if it refuses a line."""
    if not case["differs"]:
        return case.get("points")
    if b"time=" in body or b"\xff" in body:
        return None
    if case["expect"] == "reject":  # A tab or another control byte, which InfluxDB takes.
        return [read_stored(body.decode().lstrip() + " 0")]
    if kept := re.fullmatch(rb'm v="(\\[nrt])"', body):  # InfluxDB keeps both characters.
        field = {"type": "string", "value": kept[1].decode()}
        return [case["points"][0] | {"fields": {"v": field}}]
    return case["points"]  # Unsigned integers.


def test_the_reference_decoders_cases(weir, corpus):
    gateway = weir()
    cases = [json.loads(line) for line in (corpus / "cases.jsonl").read_text().splitlines()]
    assert len(cases) == 240
    statuses = {
        case["id"]: gateway.write(
            base64.b64decode(case["input_b64"]), case["id"], precision=case["precision"]
        ).status
        for case in cases
    }
    gateway.wait_until_delivered()
    for case in cases:
        body = base64.b64decode(case["input_b64"])
        path = gateway.folder / "delivered" / f"{case['id']}.lp"
        stored = path.read_bytes().decode() if path.exists() else ""
        points = expected_points(case, body)
        assert statuses[case["id"]] == (400 if points is None else 204), body
        if points is None:
            assert stored.count("\n") == body.split(b"\n").count(b"cpu value=42"), body
            continue
        found = read_stored(stored.removesuffix("\n"))
        is_stamped = case["expect"] == "accept" and "default_time" not in case
        assert [found if is_stamped else found | {"time": points[0]["time"]}] == points, body


def test_real_samples_arrive_in_two_influxdbs_as_if_written_directly(
    weir, corpus, influx, private_influx, database
):
    servers = {"first": influx, "second": private_influx()}
    samples = sorted((corpus / "samples").glob("*.lp"))
    buckets = [f"{sample.stem}-{form}" for sample in samples for form in ("plain", "gzip")]
    targets = {name: {b: database(server) for b in buckets} for name, server in servers.items()}
    gateway = weir(
        upstream=[
            databases[buckets[0]].upstream(
                name, bucket_map={b: d.name for b, d in databases.items()}
            )
            for name, databases in targets.items()
        ]
    )
    assert len(samples) == 5
    for sample in samples:
        text = sample.read_bytes()
        precision = "s" if sample.stem == "eu-wind" else "ns"
        for form in ("plain", "gzip"):
            bucket = f"{sample.stem}-{form}"
            gateway.write(text, bucket, gzip=form == "gzip", precision=precision).expect(204)
        direct = database()
        direct.write(re.sub(rb"(=\d+)u\b", rb"\1i", text), precision=precision).expect(204)
        expected = direct.contents()
        assert expected
        gateway.wait_until_delivered()
        for name, databases in targets.items():
            for form in ("plain", "gzip"):
                found = databases[f"{sample.stem}-{form}"].contents()
                assert found == expected, (sample.name, name, form)


def generate_line(rng, number):
    """A line of awkward pieces, at a time of its own. Many are not valid."""
    pieces = [
        "a",
        "b",
        "é",
        "😀",
        "-",
        "\\ ",
        "\\,",
        "\\=",
        "\\\\",
        "\\",
        '"',
        "'",
        "#",
        "\t",
        "\x01",
    ]
    values = {
        "f": ["1", "-0", "1.", ".5", "-.5e1", "007", "1E+3", "1e-999", repr(rng.random()), "1e"],
        "i": ["0i", "-9223372036854775808i", "007i", f"{rng.getrandbits(64)}i"],
        "b": ["t", "T", "true", "True", "FALSE", "f", "tRUE"],
    }

    def text(more=()):
        return "".join(rng.choices([*pieces, *more], k=rng.randint(1, 3)))

    def field():
        kind = rng.choice("fibs")
        in_string = ["\n", " ", ",", "=", '\\"']
        value = f'"{text(in_string)}"' if kind == "s" else rng.choice(values[kind])
        return f"{kind}{rng.choice(['', text()])}={value}"  # The name fixes the type.

    tags = [f"k{rng.choice(['', text()])}={text()}" for _ in range(rng.randint(0, 2))]
    key = ",".join([rng.choice(["m", "m\\ 1", "m\\,2", 'm"3', "m=4"]), *tags, f"n={number}"])
    fields = ",".join(field() for _ in range(rng.randint(1, 3)))
    return rng.choice(["", " "]) + key + rng.choice([" ", "  "]) + f"{fields} {number}"


def stored_points(database):
    """Each point under its time."""
    found = {}
    for name, (types, rows) in database.contents().items():
        for row in rows:
            kept = {k: (v, types.get(k)) for k, v in row.items() if v not in (None, "")}
            found.setdefault(row["time"], []).append((name, kept))
    return found


def test_generated_lines_are_stored_as_influxdb_stores_them(weir, database):
    direct, through = database(), database()
    gateway = weir(upstream=through.upstream())
    rng = random.Random(1)
    accepted = []
    for number in range(600):
        line = generate_line(rng, number)
        dry_run = gateway.write(line, headers={"Dry-Run": "true"}).expect(200).json()
        if not dry_run["errors"]:
            direct.write(line + "\n").expect(204)  # weir takes nothing here that InfluxDB refuses.
            accepted.append(line)
    assert 200 < len(accepted) < 550

    # In one body, where a misread quote or backslash would harm the lines after it.
    gateway.write(accepted).expect(204)
    ledger = gateway.wait_until_delivered()["upstreams"]["main"]
    assert ledger["delivered"] == len(accepted)
    stored = stored_points(through)
    assert stored == stored_points(direct)
    assert sorted(stored) == [int(line.split()[-1]) for line in accepted]
