import WeirPlatform

/// Numbers the input series of rules that work in series order. All spellings of a series get the same number.
struct InputSeries: ~Copyable {
    /// Digests, in the scope of their group.
    private var digests: Interner
    private var numbersByTarget: PairTable

    init(seed: UInt64) {
        digests = Interner(seed: seed)
        numbersByTarget = PairTable(seed: seed)
    }

    var usedBytes: Int { digests.count == 0 ? 0 : digests.usedBytes + numbersByTarget.usedBytes }

    subscript(number: Int) -> (group: Int, digest: UInt128) {
        let bytes = digests.name(number)
        var digest: UInt128 = 0
        for index in bytes.indices { digest = digest << 8 | UInt128(bytes[index]) }
        return (digests.scope(number), digest)
    }

    @inline(always) func number(of target: SeriesTable.Place) -> Int? {
        numbersByTarget.value(of: 0, Int64(target.offset))
    }

    /// `identity` is the same for every spelling of the series, and differs between series.
    mutating func insert(_ target: SeriesTable.Place, identity: Span<UInt8>, group: Int) {
        let digest = Array(sha256(identity).prefix(MemoryLayout<UInt128>.size))
        let number = digests.number(of: digest.span, in: group) ?? digests.insert(digest.span, in: group)
        numbersByTarget.insert(number, of: 0, Int64(target.offset))
    }
}
