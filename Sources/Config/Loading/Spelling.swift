public enum Spelling {
    /// The candidate that `word` is most likely a misspelling of, if any is close enough.
    public static func nearest(to word: String, among candidates: [String]) -> String? {
        let typed = Array(word.lowercased().utf8.prefix(64))
        let scored = candidates.map { (word: $0, distance: distance(typed, Array($0.utf8))) }
        if let best = scored.min(by: { $0.distance < $1.distance }), best.distance <= max(1, typed.count / 3)
        {
            return best.word
        }
        guard typed.count >= 3 else { return nil }
        return candidates.first { typed.starts(with: $0.utf8) || $0.utf8.starts(with: typed) }
    }

    /// The edit distance, counting insertions, deletions, replacements and swaps of adjacent bytes.
    private static func distance(_ left: [UInt8], _ right: [UInt8]) -> Int {
        var rows = [Array(0...right.count)]
        for (i, byte) in left.enumerated() {
            var row = [i + 1]
            for (j, other) in right.enumerated() {
                var cost = min(rows[i][j + 1] + 1, row[j] + 1, rows[i][j] + (byte == other ? 0 : 1))
                if i > 0, j > 0, byte == right[j - 1], other == left[i - 1] {
                    cost = min(cost, rows[i - 1][j - 1] + 1)
                }
                row.append(cost)
            }
            rows.append(row)
        }
        return rows[left.count][right.count]
    }
}
