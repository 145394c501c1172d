/// Finding phrases in an upstream's error message. The standard library's generic search is a hundred times
/// slower, and an error can be megabytes long.
extension ArraySlice<UInt8> {
    func first(_ phrase: String) -> Range<Int>? { search(for: phrase, among: indices) }

    func last(_ phrase: String) -> Range<Int>? { search(for: phrase, among: indices.reversed()) }

    func between(_ opening: String, _ closing: String) -> ArraySlice<UInt8>? {
        guard let start = first(opening)?.upperBound, let end = self[start...].first(closing)?.lowerBound
        else {
            return nil
        }
        return self[start..<end]
    }

    private func search(for phrase: String, among starts: some Sequence<Int>) -> Range<Int>? {
        let initial = phrase.utf8.first
        return starts.first { self[$0] == initial && self[$0...].starts(with: phrase.utf8) }
            .map { $0..<$0 + phrase.utf8.count }
    }
}
