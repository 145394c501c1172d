import WeirLineProtocol
import WeirPlatform

/// Names the values of one type in one field.
struct ColumnKey: Comparable {
    enum Kind: UInt8 { case number, boolean, text }

    /// A byte for the kind, then the field's name.
    let bytes: [UInt8]

    var isText: Bool { bytes.first == Kind.text.rawValue }
    var isBoolean: Bool { bytes.first == Kind.boolean.rawValue }
    var field: [UInt8] { Array(bytes.dropFirst()) }

    static func < (left: ColumnKey, right: ColumnKey) -> Bool { left.bytes.span.precedes(right.bytes.span) }
}

extension ColumnKey {
    init(field: Span<UInt8>, kind: Kind) {
        var bytes: [UInt8] = []
        bytes.reserveCapacity(field.count + 1)
        bytes.append(kind.rawValue)
        bytes.append(field)
        self.bytes = bytes
    }
}

/// The samples of one field of one series in one window. Those of strings have only times.
struct Column {
    /// The latest samples. Earlier ones are in blocks, so that a new sample rewrites little.
    var latest = SampleRun()
    /// Of strings, if the rule has `first` or `last`.
    var text: FirstLast<[UInt8]>?

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: 64 + 20 * latest.samples.count)
        latest.encode(to: &writer)
        text?.encode(to: &writer) { $0.blob($1.span) }
        return writer.bytes
    }
}

extension Column {
    init(decoding bytes: ArraySlice<UInt8>) throws(StoreError) {
        self = try CheckedStore.decoding(Array(bytes)) { reader in
            try Column(
                latest: SampleRun(from: &reader),
                text: reader.isAtEnd ? nil : FirstLast(from: &reader) { try $0.blob() })
        }
    }
}

/// Samples for one column that have arrived since the last commit.
struct NewSamples {
    let key: ColumnKey
    /// Ascending by time.
    var samples: [Sample]
    var text: FirstLast<[UInt8]>?
}
