/// Narrows a set of byte strings down to the few that may be prefixes of a name.
///
/// A lookup reads the name only at the positions where the keys differ from each other. It finds every
/// key that is a prefix, but may also find some that are not, so the caller must check each candidate.
struct PatriciaTrie: Sendable {
    typealias Key = (bytes: [UInt8], number: Int)

    private struct Node {
        /// The byte of the parent's position that leads here.
        let label: UInt8
        /// The length of the prefix that all keys in this subtree share.
        var depth = 0
        /// In `numbers`: the keys that are exactly `depth` bytes long.
        var keys = 0..<0
        /// In `nodes`.
        var children = 0..<0
    }

    /// The root is first.
    private var nodes: [Node] = []
    private var numbers: [Int] = []

    init(_ keys: [Key]) {
        guard !keys.isEmpty else { return }
        nodes = [Node(label: 0)]
        var unbuilt = [(node: 0, keys: keys)]
        while let (node, keys) = unbuilt.popLast() {
            let depth = keys.map { zip($0.bytes, keys[0].bytes).prefix { $0 == $1 }.count }.min() ?? 0
            let (firstKey, firstChild) = (numbers.count, nodes.count)
            numbers += keys.filter { $0.bytes.count == depth }.map(\.number)
            let longer = keys.filter { $0.bytes.count > depth }
            for (label, subtree) in Dictionary(grouping: longer, by: { $0.bytes[depth] }) {
                unbuilt.append((nodes.count, subtree))
                nodes.append(Node(label: label))
            }
            nodes[node].depth = depth
            nodes[node].keys = firstKey..<numbers.count
            nodes[node].children = firstChild..<nodes.count
        }
    }

    /// Visits the number of each key that may be a prefix of the name that `byteAt` spells.
    @inline(always) func forEachCandidate(length: Int, byteAt: (Int) -> UInt8, _ visit: (Int) -> Void) {
        guard var node = nodes.first else { return }
        while node.depth <= length {
            for key in node.keys { visit(numbers[key]) }
            guard node.depth < length else { return }
            let label = byteAt(node.depth)
            guard let child = node.children.first(where: { nodes[$0].label == label }) else { return }
            node = nodes[child]
        }
    }
}
