import WeirLineProtocol

/// The tags or the fields of an `EditablePoint`. No two have the same key.
struct KeyedParts: ~Copyable {
    struct Pair: BitwiseCopyable {
        var key: PointText.Part
        var value: PointText.Part
        /// During `rename`: the position of the rename that gave it its key, or -1.
        fileprivate var rename = -1
    }

    private let kind: TextKind
    private var pairs = ReusableBuffer<Pair>()

    init(kind: TextKind) { self.kind = kind }

    var isEmpty: Bool { pairs.isEmpty }
    var count: Int { pairs.count }

    subscript(index: Int) -> Pair {
        get { pairs[index] }
        set { pairs[index] = newValue }
    }

    mutating func removeAll() { pairs.removeAll(keepingAtMostBytes: 64 << 10) }

    @inline(always) mutating func append(key: Range<Int>, value: Range<Int>, shiftedBy shift: Int) {
        pairs.append(Pair(key: .init(key, shiftedBy: shift), value: .init(value, shiftedBy: shift)))
    }

    /// The caller has removed any pair with this key.
    mutating func append(key: PointText.Part, value: PointText.Part) {
        pairs.append(Pair(key: key, value: value))
    }

    @inline(always) func index(of key: Span<UInt8>, in text: borrowing PointText) -> Int? {
        for index in pairs.indices where text.read(pairs[index].key, as: kind, { $0.equals(key) }) {
            return index
        }
        return nil
    }

    @inline(always) mutating func remove(
        in text: borrowing PointText, where isUnwanted: (Span<UInt8>) -> Bool
    ) {
        var kept = 0
        for index in pairs.indices where !text.read(pairs[index].key, as: kind, isUnwanted) {
            pairs[kept] = pairs[index]
            kept &+= 1
        }
        pairs.truncate(to: kept)
    }

    /// Renames all keys at once, so that two can be swapped. A renamed pair replaces one that had its new
    /// key already, and of several that get the same key, the last in `renames` stays.
    mutating func rename(_ renames: Renames, in text: inout PointText) {
        var hasRenamed = false
        for index in pairs.indices {
            let rename = text.read(pairs[index].key, as: kind) { renames.oldKeys.index(of: $0) }
            pairs[index].rename = rename ?? -1
            guard let rename else { continue }
            pairs[index].key = text.add(renames.newKeys[rename])
            hasRenamed = true
        }
        guard hasRenamed else { return }

        withUnsafeTemporaryAllocation(of: Int.self, capacity: renames.newKeys.count) { winners in
            // For each distinct new key, the last rename that gave it to a pair.
            winners.initialize(repeating: -1)
            for index in pairs.indices where pairs[index].rename >= 0 {
                let target = renames.targetOfRename[pairs[index].rename]
                winners[target] = max(winners[target], pairs[index].rename)
            }
            var kept = 0
            for index in pairs.indices {
                let target = text.read(pairs[index].key, as: kind) { renames.targets.index(of: $0) }
                if let target, winners[target] > pairs[index].rename { continue }
                pairs[kept] = pairs[index]
                kept &+= 1
            }
            pairs.truncate(to: kept)
        }
    }

    /// Appends each `key=value`, with `separator` before the first and a comma before the others.
    func write(after separator: UInt8, from text: borrowing PointText, to output: inout LineBuffer) {
        for index in pairs.indices {
            let pair = pairs[index]
            output.append(index == 0 ? separator : UInt8(ascii: ","))
            text.copy(pair.key, to: &output)
            output.append(UInt8(ascii: "="))
            text.copy(pair.value, to: &output)
        }
    }
}

/// A `rename_tags` or `rename_fields`, in the order of the old keys' bytes.
final class Renames {
    let oldKeys: NameLookup
    let newKeys: [WrittenName]
    /// The distinct new keys.
    let targets: NameLookup
    /// The position in `targets` of each of `newKeys`.
    let targetOfRename: [Int]

    /// Nil if there are none.
    init?(_ renames: [String: String], as kind: TextKind) {
        guard !renames.isEmpty else { return nil }
        let sorted = renames.sorted { $0.key.utf8.lexicographicallyPrecedes($1.key.utf8) }
        oldKeys = NameLookup(sorted.map(\.key))
        newKeys = sorted.map { WrittenName($0.value, as: kind) }
        // A lookup finds the first of equal names.
        targets = NameLookup(sorted.map(\.value))
        targetOfRename = sorted.indices.map { position in
            sorted.firstIndex { $0.value.utf8.elementsEqual(sorted[position].value.utf8) } ?? position
        }
    }
}
