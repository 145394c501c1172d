"""`geoip` and `geo_tags`."""

import re

import pytest

from harness import ROOT, SECRET, free_port
from harness.mmdb import write_mmdb

RECORDS = {
    "192.0.2.0/24": {"country": {"iso_code": "DE"}, "city": "Köln, a=b\nm v=1", "asn": 64500},
    "2001:db8::/32": {"country": {"iso_code": "JP"}},
    "198.51.100.0/24": {"continent": {"code": "EU"}},
}
TOKEN = {
    "name": "app",
    "secret": SECRET,
    "buckets": ["*"],
    "geo_tags": {"country": "country.iso_code"},
}


@pytest.fixture
def database(tmp_path):
    return write_mmdb(tmp_path / "country.mmdb", RECORDS)


def located(weir, database, *, start=True, proxies=("127.0.0.1",), **token):
    server = {"geoip": database, "trusted_proxies": list(proxies)}
    return weir(start=start, server=server, token=TOKEN | token)


def stored(gateway, client, **headers):
    headers |= {"X-Forwarded-For": client, "Dry-Run": "true"}
    answer = gateway.write("m,country=forged v=1 1", headers=headers)
    return answer.expect(200).json()["points"][0].removesuffix(" v=1 1")


def test_the_clients_address_gives_its_tags_and_a_header_wins(weir, database):
    gateway = located(weir, database, header_tags={"country": "Country"})
    assert stored(gateway, "192.0.2.7") == stored(gateway, "::ffff:192.0.2.7") == "m,country=DE"
    assert stored(gateway, "192.0.2.7, 2001:db8::1") == "m,country=JP"
    assert stored(gateway, "198.51.100.1") == stored(gateway, "203.0.113.1") == "m"
    assert stored(gateway, "192.0.2.7", Country="FR") == "m,country=FR"
    assert stored(gateway, "192.0.2.7", Country="") == "m,country=DE"


def test_only_a_trusted_proxy_names_the_address(weir, database):
    assert stored(located(weir, database, proxies=[]), "192.0.2.7") == "m"


def test_any_value_stays_one_tag_and_the_address_is_not_stored(weir, database):
    gateway = located(weir, database, geo_tags={"asn": "asn", "city": "city", "map": "country"})
    gateway.write("m v=1 1", headers={"X-Forwarded-For": "192.0.2.7"}).expect(204)
    assert gateway.lines() == [r"m,asn=64500,city=Köln\,\ a\=b\nm\ v\=1 v=1 1"]


def test_the_file_may_change_in_place_and_is_read_again_at_a_reload(weir, database):
    gateway = located(weir, database)
    database.write_bytes(b"")
    assert stored(gateway, "192.0.2.7") == "m,country=DE"
    assert "damaged" in gateway.reload().text
    assert stored(gateway, "2001:db8::1") == "m,country=JP"
    write_mmdb(database, {"192.0.2.0/24": {"country": {"iso_code": "SE"}}})
    assert stored(gateway, "192.0.2.7") == "m,country=DE"
    gateway.reload().expect(200)
    assert stored(gateway, "192.0.2.7") == "m,country=SE"


@pytest.mark.parametrize(
    "damage",
    [
        None,
        lambda whole: b"network,country\n",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[len(whole) // 2 :],
        lambda whole: whole[:64] + bytes(64) + whole[128:],
        lambda whole: whole.replace(b"\x47country", b"\x5fcountry"),
    ],
    ids=["missing", "text", "cut short", "no start", "hole in the tree", "bad record"],
)
def test_a_missing_or_damaged_file_stops_the_start(weir, database, damage):
    gateway = located(weir, database, start=False)
    database.write_bytes(damage(database.read_bytes())) if damage else database.unlink()
    for command in ("check", "serve"):
        done = gateway.run(command, timeout=20)
        assert done.returncode != 0 and str(database) in done.stderr
        assert ("damaged" if damage else "cannot be read") in done.stderr


def test_a_tag_that_never_gets_a_value_is_reported(weir, database):
    gateway = located(weir, database, header_tags={"os": "X-OS"})

    def warnings():
        return [check["message"] for check in gateway.health()["checks"] if check["name"] == "tags"]

    assert warnings() == []
    gateway.write("m v=1").expect(204)
    country, system = warnings()
    assert '"country.iso_code"' in country and "the header X-OS has not come" in system
    assert gateway.health()["status"] == "warn"
    gateway.write("m v=1", headers={"X-OS": "ios", "X-Forwarded-For": "192.0.2.7"}).expect(204)
    gateway.write("m v=1").expect(204)
    assert warnings() == []


def test_the_mobile_recipe_gives_a_country_with_no_cdn(weir):
    recipe = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/mobile.md").read_text(), re.S)[0]
    variables = {"IOS_TOKEN": SECRET, "INFLUX_URL": f"http://127.0.0.1:{free_port()}"}
    gateway = weir(recipe, env=variables, start=False)
    write_mmdb(gateway.folder / "country.mmdb", RECORDS)
    gateway.start()
    headers = {"X-Forwarded-For": "192.0.2.7", "Dry-Run": "true"}
    answer = gateway.write("APIHealth,country=forged duration=1", "mobile", headers=headers)
    assert answer.expect(200).json()["points"][0].startswith("APIHealth,app=ios,country=DE ")


def test_try_takes_a_clients_address_and_headers(weir, database):
    gateway = located(weir, database, start=False, header_tags={"os": "X-OS"})
    options = ["--bucket", "b", "--client", "192.0.2.7", "--header", "x-os: ios"]
    assert (
        "1: m,country=DE,os=ios v=1 1" in gateway.run("try", "-", *options, stdin="m v=1 1").stdout
    )


def test_maxminds_own_test_database(weir, corpus):
    gateway = located(weir, corpus / "wire/GeoLite2-Country-Test.mmdb")
    countries = {"81.2.69.160": "GB", "89.160.20.112": "SE", "2001:218::1": "JP"}
    for address, country in countries.items():
        assert stored(gateway, address) == f"m,country={country}"
    assert stored(gateway, "2a02:d500::1") == stored(gateway, "127.0.0.1") == "m"
