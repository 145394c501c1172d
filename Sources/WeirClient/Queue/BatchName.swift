import Foundation

/// The facts about a batch that are kept in its file's name, where damage to the contents cannot change them.
///
///     <sequence>-<created>-<key>.open              still growing, and never sent
///     <sequence>-<created>-<key>-<points>.batch    sealed: the same lines and key on every attempt
///
/// A key is 32 random hex digits. A half has its parent's sequence, and its key with `x` or `y` added.
struct BatchName: Hashable, Comparable, Sendable {
    let sequence: UInt64
    /// Seconds since 1970.
    let created: Int64
    private(set) var key: String
    /// Nil while the batch is open.
    private(set) var points: Int?

    init(sequence: UInt64, created: Int64) {
        self.sequence = sequence
        self.created = max(0, created)
        key = UUID().uuidString.lowercased().filter { $0 != "-" }
    }

    /// Nil for a file that is not the queue's.
    init?(fileName: String) {
        let parts = fileName.split { $0 == "-" || $0 == "." }
        guard parts.count >= 4, let sequence = UInt64(parts[0]), sequence < .max / 2,
            let created = Int64(parts[1]),
            parts[2].count >= 32, parts[2].allSatisfy("0123456789abcdefxy".contains)
        else { return nil }
        self.sequence = sequence
        self.created = created
        key = String(parts[2])
        points = UInt16(parts[3]).map(Int.init)
        guard self.fileName == fileName else { return nil }
    }

    var fileName: String {
        "\(sequence)-\(created)-\(key)" + (points.map { "-\($0).batch" } ?? ".open")
    }

    func sealed(points: Int) -> BatchName {
        var name = self
        name.points = points
        return name
    }

    func half(isFirst: Bool, points: Int) -> BatchName {
        var name = sealed(points: points)
        name.key += isFirst ? "x" : "y"
        return name
    }

    func isPart(of other: BatchName) -> Bool {
        key != other.key && key.hasPrefix(other.key)
    }

    /// Oldest first, and a batch just before its halves.
    static func < (left: BatchName, right: BatchName) -> Bool {
        (left.sequence, left.key) < (right.sequence, right.key)
    }
}
