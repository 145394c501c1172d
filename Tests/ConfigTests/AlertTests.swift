import Testing
import WeirConfig

private let notifier = "[[notifier]]\nname = 'oncall'\nkind = 'slack'\nurl = 'https://u:p@hooks/T0?key=1'\n"
private let alert = "[[alert]]\nname = 'a'\nfield = 'ok'\nstat = 'p99'\nover = '10m'\nnotify = 'oncall'\n"

@Test func `an alert has the documented defaults`() throws {
    let configuration = try load(notifier + alert + "below = 0.97")
    let rule = try #require(configuration.alerts.first)
    #expect(
        [rule.every, rule.grace, rule.forgetAfter, rule.pendingFor]
            == [60, 30, 86_400, 0].map { .seconds($0) })
    #expect((rule.minCount, rule.maxGroups, rule.threshold) == (1, 1000, .below(0.97)))
    #expect(configuration.notifiers.map(\.repeatEvery) == [.seconds(4 * 3600)])
    #expect(AlertRule(name: "a", field: "f", stat: .sum, over: .seconds(5)).every == .seconds(1))
}

@Test func `by default a silent group outlasts a long range`() throws {
    let long = alert.replacing("10m", with: "2d") + "below = 1\nevery = '1h'"
    #expect(try load(notifier + long).alerts.map(\.forgetAfter) == [.seconds(73 * 3600)])
}

private let problems: [(text: String, cause: String)] = [
    (alert, "needs below, above or absent_for"),
    (alert + "below = 1\nabove = 2", "either below or above"),
    (alert + "above = inf", "must be a finite number"),
    (alert + "absent_for = '2d'", "less than forget_after, which is 1d"),
    (alert + "below = 1\nby = ['a.b', 'a-b']", #""a-b" in by becomes the label a_b"#),
    (alert + "below = 1\nlabels = { alertname = 'x' }", "already in use"),
    (alert + "below = 1\n" + alert + "below = 2", #"is also named "a""#),
    ("[[alert]]\nname = 'a'\nstat = 'last'", "stat must be count, sum"),
    ("[[alert]]\nover = '1d'\nevery = '1s'", "at least a ten-thousandth of over"),
    ("[server]\nnotify = 'oncal'", #"no [[notifier]]'s name; did you mean "oncall"?"#),
    ("[server]\nnotify = 'https://hooks/T0'", "notify has a URL"),
    (
        "[[notifier]]\nname = 'n'\nkind = 'slack'\nurl = 'hooks/T0'",
        "url must be an http:// or https:// address"
    ),
    (notifier, #"is also named "oncall""#),
]

@Test(arguments: problems)
func `a bad alert or notifier is refused with its cause, and no URL`(text: String, cause: String) {
    let message = complaint(notifier + text)
    #expect(message.contains(cause))
    #expect(!message.contains("T0"))
}

@Test(arguments: [("host.name", "host_name"), ("5xx", "_5xx"), ("größe", "gr__e"), ("os", "os")])
func `a tag's key becomes a name that Alertmanager accepts`(key: String, label: String) {
    #expect(AlertRule.labelName(key) == label)
}
