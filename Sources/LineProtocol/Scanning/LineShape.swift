/// The keys of a recent good line, in their order.
///
/// Most lines have the keys of the line before. Keys that are the same byte for byte need no search for
/// their end, and no second check that they are well formed, allowed and all different.
struct LineShape: ~Copyable {
    /// A key with the separator before it and the `=` after.
    struct Key: BitwiseCopyable {
        private let bytes: Window
        private let lanes: UInt32
        let length: Int

        fileprivate init?(_ key: Range<Int>, in text: Span<UInt8>) {
            length = key.count + 2
            guard length <= Window.width else { return nil }
            bytes = text.window(at: key.lowerBound - 1)
            lanes = .max >> (Window.width - length)
        }

        @inline(__always) func stands(at index: Int, in text: Span<UInt8>) -> Bool {
            text.window(at: index).lanes(equalTo: bytes) & lanes == lanes
        }
    }

    private static var mostKeys: Int { 256 }

    private(set) var tagKeys = ReusableBuffer<Key>()
    /// Empty while no shape is known.
    private(set) var fieldKeys = ReusableBuffer<Key>()
    private var misses = 0

    @inline(__always) mutating func noteMatch() { misses = 0 }

    /// Takes the shape of a line that did not match. It must have no escapes and no stray blanks.
    mutating func learn(
        tags: borrowing ReusableBuffer<Tag>, fields: borrowing ReusableBuffer<Field>, in text: Span<UInt8>
    ) {
        misses &+= 1
        // Where no line is like the last, learning each would be wasted.
        guard misses <= 4 || misses % 16 == 0, tags.count + fields.count <= Self.mostKeys else { return }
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
