import Testing
import WeirConfig
import WeirLineProtocol

private func rollup(_ keys: String) -> String {
    "[[rollup]]\nmeasurement = '*'\n" + keys + "\n" + token + upstream
}

@Test func `a list of windows is one rule for each`() throws {
    let rules = try load(
        rollup(
            """
            window = ['5m', '24h', '1d', '1mo']
            timezone = 'Asia/Kathmandu'
            to_bucket = '{database}/{window}'
            keep_names = { '*' = 'mean', 'v' = 'max', 'bytes_*' = 'last' }
            """)
    ).rollups
    #expect(rules.map { $0.rowBucket.bucket(for: Bucket("a/b")).name } == ["a/5m", "a/24h", "a/1d", "a/1mo"])
    #expect(rules.map(\.calendar?.zone.name) == [nil, nil, "Asia/Kathmandu", "Asia/Kathmandu"])
    #expect(rules[0].keepNames.map(\.stat) == [.last, .max, .mean])
    #expect(rules[0].name == "{measurement}" && rules[0].stats.isEmpty)
}

@Test func `without a zone, only months follow a calendar`() throws {
    #expect(
        try load(rollup("window = ['1d', '1w', '1mo']")).rollups.map(\.calendar?.zone) == [nil, nil, .utc])
}

@Test(arguments: [
    ("window = []", "window must not be an empty list"), ("window = ['1m', '1m']", "the same window twice"),
    ("window = '1.5mo'", "from 1mo to 120mo"), ("window = '121mo'", "from 1mo to 120mo"),
    ("window = ['1m', '1h']\nname = 'n'", "the windows 1m and 1h would both write"),
    ("window = '1d'\ntimezone = 'Europe/Berln'", #"such as "Europe/Berlin", not "Europe/Berln""#),
    ("window = '1d'\ntimezone = 'Europe'", "must be a zone"),
    ("window = '1d'\ntimezone = '+02:00'", "must be a zone"),
    ("window = '1d'\ntimezone = '/usr/share/zoneinfo/UTC'", "must be a zone"),
    ("window = '1d12h'\ntimezone = 'UTC'", "whole days or weeks"),
    ("window = '1m'\nby = ['a']\nwithout = ['b']", "either by or without"),
    ("window = '1m'\nemit_every = '0s'", "emit_every must be a duration from 1s"),
    ("window = '1m'\nkeep_names = true", "keep_names must be among count"),
    ("window = '1m'\nkeep_names = {}", "must not be an empty table"),
    ("window = '1m'\nkeep_names = 'mean'", "could overwrite the raw points"),
    ("window = '1m'\nkeep_names = 'mean'\nto_bucket = '{database}'", "could overwrite the raw points"),
    ("window = '1m'\nkeep_names = 'mean'\nto_bucket = '{bucket}/autogen'", "could overwrite the raw points"),
    ("window = '1m'\nkeep_names = 'mean'\nbucket = ['a', 'b']\nto_bucket = 'b'", #"in the bucket "b""#),
    (
        "window = '1m'\nkeep_names = 'mean'\nkeep_raw = false\nwhere = { a = 'b' }",
        "could overwrite the raw points"
    ),
    ("window = '1m'\nkeep_names = 'mean'\nkeep_raw = false", "loaded"),
    ("window = '1m'\nkeep_names = 'mean'\nto_bucket = 'long'", "loaded"),
    ("window = '1m'\nkeep_names = 'mean'\nname = '{measurement}_1m'", "loaded"),
])
func `a rollup's keys are checked`(keys: String, message: String) {
    #expect(complaint(rollup(keys)).contains(message))
}

@Test(arguments: [
    ("bucket_map = { long = 'raw' }", "could overwrite the raw points"), ("send = ['rollups']", "loaded"),
])
func `rows land among raw points only if an upstream puts both in one place`(key: String, message: String) {
    let keys =
        "window = '1m'\nkeep_names = 'mean'\nbucket = 'raw'"
        + (message == "loaded" ? "" : "\nto_bucket = 'long'")
    #expect(complaint(rollup(keys) + key).contains(message))
}

@Test(arguments: [
    ("timezone = 'UTC'", "timezone has no effect"), ("without = ['pod_*']", "takes exact names"),
    ("to_bucket = '{bucket}_{env}'", "braces and all"),
])
func `a rollup's key that does not do what it seems to gets one warning`(key: String, warning: String) throws
{
    let warnings = try load(rollup("window = ['1m', '1h']\n" + key)).warnings
    #expect(warnings.count == 1 && warnings[0].contains(warning))
}
