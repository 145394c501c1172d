import WeirPlatform

/// The samples of one window, which are filed under a number of their own to keep their keys short.
struct SampleSet {
    let number: Int64
    var bytes = 0
}

/// Numbers the sample sets, and deletes those of forgotten windows a little at a time.
struct SampleSets {
    private let store: CheckedStore
    private var nextNumber: Int64 = 0
    /// The sets that are still to be deleted, and the tokens whose windows they belonged to.
    private var discarded: [(number: Int64, token: String)] = []

    init(store: CheckedStore) throws(StoreError) {
        self.store = store
        var start = StateKey.discardedSamples.prefix
        while let (key, value) = try store.first(withPrefix: StateKey.discardedSamples.prefix, from: start) {
            discarded.append((try Self.number(in: key), try CheckedStore.decoding(value) { try $0.string() }))
            start = key + [0]
        }
        var used = discarded.map(\.number)
        let pages = StateKey.samplePage.prefix
        if let key = try store.last(withPrefix: pages, before: Self.key(.samplePage, .max))?.key {
            used.append(try Self.number(in: key))
        }
        nextNumber = (used.max() ?? -1) + 1
    }

    /// The caller must store a sample in it before the next commit.
    mutating func makeSet() -> SampleSet {
        nextNumber += 1
        return SampleSet(number: nextNumber - 1)
    }

    mutating func discard(_ set: SampleSet, of token: String) throws(StoreError) {
        var writer = ByteWriter()
        writer.string(token)
        try store.write(writer.bytes, for: Self.key(.discardedSamples, set.number))
        discarded.append((set.number, token))
    }

    /// Deletes one discarded record of a chosen token. Returns the cost, or nil if there is none.
    mutating func deleteOne(ofToken isChosen: (String) -> Bool) throws(StoreError) -> Int? {
        guard let place = discarded.firstIndex(where: { isChosen($0.token) }) else { return nil }
        for kind in [StateKey.samplePage, .sampleBlock] {
            guard let (key, value) = try store.first(withPrefix: Self.key(kind, discarded[place].number))
            else {
                continue
            }
            try store.remove(key)
            return 512 + value.count
        }
        try store.remove(Self.key(.discardedSamples, discarded.remove(at: place).number))
        return 512
    }

    private static func key(_ kind: StateKey, _ number: Int64) -> [UInt8] { kind.key { $0.ordered(number) } }

    private static func number(in key: [UInt8]) throws(StoreError) -> Int64 {
        try CheckedStore.decoding(key, from: 1) { try $0.ordered() }
    }
}
