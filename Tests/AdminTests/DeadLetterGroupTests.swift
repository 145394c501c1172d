import Testing

@testable import WeirAdmin

private func groups(of letters: [(token: String, reason: String)]) -> [DeadLetterGroup] {
    var groups = DeadLetterGroups()
    for (index, letter) in letters.enumerated() {
        groups.add(
            DeadLetterGroup(
                upstream: "main", token: letter.token, bucket: "b", reason: letter.reason,
                id: "main-\(index)",
                time: "", points: 2))
    }
    return groups.largestFirst
}

@Test func `letters group by cause, whatever counts and lines the reason echoes`() {
    func conflict(_ field: String, dropped: Int) -> String {
        #"field type conflict: input field "\#(field)" on measurement "m" is type integer dropped=\#(dropped)"#
    }
    let reasons =
        (1...98).map { conflict("v1", dropped: $0) } + [conflict("v2", dropped: 1)]
        + ["unable to parse 'a b': invalid field", "unable to parse 'c d': invalid field"]
    let found = groups(of: reasons.map { ("t", $0) })
    #expect(found.map(\.count) == [98, 2, 1])
    #expect(found.map(\.points) == [196, 4, 2])
    #expect(found.map(\.id) == ["main-97", "main-100", "main-98"])
}

@Test func `a token with endless causes does not hide another's`() {
    let found = groups(of: (0..<500).map { ("noisy", #"bad field "f\#($0)""#) } + [("quiet", "its own")])
    #expect(found.count == 52)
    #expect(found.map(\.count).reduce(0, +) == 501)
    #expect(found.contains { $0.token == "quiet" && $0.reason == "its own" })
}
