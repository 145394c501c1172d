/// The keys of a recent good line, in their order.
///
/// Most lines have the keys of the line before. Keys that are the same byte for byte need no search for
/// their end, and no second check that they are well formed, allowed and all different.
struct LineShape: ~Copyable {
    /// A key with the separator before it and the `=` after.
    struct Key: BitwiseCopyable {
        private let bytes: Bytes32
        let lanes: UInt32
        let length: Int

        fileprivate init?(_ key: Range<Int>, in text: Span<UInt8>) {
            length = key.count + 2
            guard length <= Bytes32.width else { return nil }
            bytes = text.window(at: key.lowerBound - 1)
            lanes = .max >> (Bytes32.width - length)
        }

        @inline(always) func begins(_ window: Bytes32) -> Bool {
            guard length > 16 else { return ~(window.low .== bytes.low).bits & lanes == 0 }
            return ~window.lanes(equalTo: bytes) & lanes == 0
        }

        /// Where its name lies, if it stands at `index`.
        @inline(always) func name(at index: Int) -> Range<Int> {
            Range(uncheckedBounds: (index &+ 1, index &+ length &- 1))
        }
    }

    private static var maxKeys: Int { 256 }

    private(set) var tagKeys = ReusableBuffer<Key>()
    /// Empty while no shape is known.
    private(set) var fieldKeys = ReusableBuffer<Key>()
    /// Rises whenever the keys change.
    private(set) var number = 0
    private var misses = 0

    @inline(always) mutating func recordMatch() { misses = 0 }

    /// Reads tags that have these keys and plain values, and returns where they end.
    @inline(always)
    func readTags(_ text: Span<UInt8>, from start: Int, into tags: inout ReusableBuffer<Tag>) -> Int? {
        let keys = tagKeys.span
        tags.removeAll()
        return tags.append(atMost: keys.count) { tags in
            var index = start
            for position in keys.indices {
                let value = index &+ keys[position].length
                guard let window = text.inner(Bytes32.self, at: index), keys[position].begins(window),
                    let end = text.nextInnerStopInName(from: value), end > value
                else { return nil }
                tags.append(Tag(start: index &+ 1, equals: value &- 1, end: end))
                index = end
            }
            return index
        }
    }

    /// Reads further fields for as long as they have these keys and plain numbers, and returns where they end.
    @inline(always)
    func readNumbers(_ text: Span<UInt8>, from start: Int, into fields: inout ReusableBuffer<Field>) -> Int {
        let keys = fieldKeys.span.extracting(droppingFirst: fields.count)
        return fields.append(atMost: keys.count) { fields in
            var index = start
            for position in keys.indices {
                guard let window = text.inner(Bytes32.self, at: index), keys[position].begins(window),
                    let field = text.plainNumber(of: keys[position].name(at: index))
                else { break }
                fields.append(field)
                index = field.end
            }
            return index
        }
    }

    /// Takes the shape of a line that did not match. It must have no escapes and no stray blanks.
    mutating func learn(
        tags: borrowing ReusableBuffer<Tag>, fields: borrowing ReusableBuffer<Field>, in text: Span<UInt8>
    ) {
        misses &+= 1
        // Where no line is like the last, learning each would be wasted.
        guard misses <= 4 || misses % 16 == 0, tags.count + fields.count <= Self.maxKeys else { return }
        number &+= 1
        tagKeys.removeAll()
        fieldKeys.removeAll()
        for index in tags.indices {
            guard let key = Key(tags[index].key, in: text) else { return }
            tagKeys.append(key)
        }
        for index in fields.indices {
            guard let key = Key(fields[index].key, in: text) else { return fieldKeys.removeAll() }
            fieldKeys.append(key)
        }
    }
}
