import Testing
import WeirConfig

private let transform = "[[transform]]\nname = 't'\n"

@Test(
    arguments: [
        (transform + "drop_tags = ['cpu']", #"the transform "t" can merge different series with drop_tags"#),
        (transform + "max_tag_values = { host = 5 }", "with max_tag_values"),
        (transform + "measurement = 'eth*'\nrename_measurement = 'net'", "with rename_measurement"),
        (transform + "to_bucket = 'one'", "with to_bucket"),
        (
            transform + "measurement = 'eth'\nkeep_tags = ['host']\n"
                + "[[transform]]\nname = 'u'\nmeasurement = 'eth'\nrename_measurement = 'net'",
            "with keep_tags"
        ),
        ("[[schema]]\nurl_tags = { path = ['/a'] }", "with url_tags"),
        ("[[schema]]\nunique_time = true", "shifts their times"),
        (transform + "measurement = 'cpu'\ndrop_tags = ['cpu']", nil),
        (transform + "rename_tags = { a = 'b' }\nto_bucket = '{bucket}_x'", nil),
        ("[[schema]]\nmeasurement = 'cpu'\nunique_time = true", nil),
    ] as [(String, String?)])
func `whatever merges or shifts a rule's series is warned of`(table: String, warning: String?) throws {
    func warnings(_ key: String) throws -> [String] {
        try load(
            "[[rollup]]\nmeasurement = 'net'\nwindow = ['1m', '1h']\n\(key)\n\(table)\n" + token + upstream
        ).warnings
    }
    for key in [
        "stats = ['rate']", "duplicates = 'replace'", "keep_names = 'time_mean'\nname = 'r_{window}'",
    ] {
        let found = try warnings(key)
        #expect(warning.map { found.count == 1 && found[0].contains($0) } ?? found.isEmpty)
    }
    #expect(try warnings("").isEmpty)
}

@Test func `a rule that forgets sooner than its max_gap is warned of`() throws {
    let rule = "[[rollup]]\nmeasurement = 'net'\nwindow = '1m'\nstats = ['increase']\nrevise_for = '10m'\n"
    #expect(try load(rule + token + upstream).warnings.first?.contains("raise revise_for") == true)
    #expect(try load(rule + "max_gap = '10m'\n" + token + upstream).warnings.isEmpty)
}
