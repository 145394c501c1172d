import Testing
import WeirConfig

private let creating = upstream + "create_buckets = true\n"

@Test func `an exact name sets a bucket's retention, and otherwise the longest pattern`() throws {
    let text = creating + "retention = { '*' = '1d', 'app*' = '2h', app = '1w', 'app/1?' = 'forever' }"
    let retention = try load(text).upstreams[0].retention
    let hours = ["other", "apple", "app", "app/1h"].map { retention[$0].map { $0.components.seconds / 3600 } }
    #expect(hours == [24, 2, 168, nil])
}

@Test(arguments: [
    (creating + "retention = { a = '30m' }", "whole hours"),
    (creating + "retention = { a = '90m' }", "whole hours"),
    (creating + "retention = { a = 0 }", "\"forever\""), (creating + "retention = '90d'", "must be a table"),
    (upstream + "retention = { a = '1d' }", "needs create_buckets"),
    ("[[upstream]]\nname = 'u'\napi = 'file'\nurl = 'out'\nretention = { a = '1d' }", "has no use"),
])
func `a retention that could not apply is refused`(text: String, cause: String) {
    #expect(complaint(text).contains(cause))
}
