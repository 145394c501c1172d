/// A changed row, or a part of a wide one, with the keys by which changes are put in the order of the store.
struct Change {
    let hash: UInt64
    private let rank: UInt32
    private let row: UInt32

    /// `rank` is the position of its window in the order of merging.
    init(hash: UInt64, position: Int, rank: UInt32 = 0) {
        (self.hash, self.rank, row) = (hash, rank, UInt32(position))
    }

    /// Which row or part it is, in the list that it comes from.
    var position: Int { Int(row) }

    func isInSameWindow(as other: Change) -> Bool { rank == other.rank }

    /// Sorts by window and hash the changes that `each` gives, which it is asked for twice.
    ///
    /// The hashes are spread evenly, so each window's range of them is cut into bins of a few changes. Sorting
    /// only within the bins is faster, and needs no second list.
    static func sorted(
        rowsByRank: [Int], each: ((Change) -> Void) -> Void, breakingTies precedes: (Change, Change) -> Bool
    ) -> [Change] {
        var firstBins = [0]
        for rows in rowsByRank { firstBins.append(firstBins[firstBins.count - 1] + rows / 8 + 1) }
        func bin(of change: Change) -> Int {
            let (first, end) = (firstBins[Int(change.rank)], firstBins[Int(change.rank) + 1])
            return first + Int(change.hash.multipliedFullWidth(by: UInt64(end - first)).high)
        }
        var places = [UInt32](repeating: 0, count: firstBins[rowsByRank.count] + 1)
        each { places[bin(of: $0) + 1] += 1 }
        for bin in 1..<places.count { places[bin] += places[bin - 1] }
        var changes = [Change](repeating: Change(hash: 0, position: 0), count: Int(places[places.count - 1]))
        each { change in
            let bin = bin(of: change)
            changes[Int(places[bin])] = change
            places[bin] += 1
        }
        changes.withUnsafeMutableBufferPointer { changes in
            var start = 0
            for end in places {
                changes[start..<Int(end)].sort { $0.hash == $1.hash ? precedes($0, $1) : $0.hash < $1.hash }
                start = Int(end)
            }
        }
        return changes
    }
}
