import Glibc

extension ValueParser<[Double]> {
    private static var maxBounds: Int { 256 }

    /// A list of bounds, or `{ from, to, growth }`. The result is ascending and distinct.
    static var histogram: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            let form = if case .table = node.value { geometricBounds } else { listedBounds }
            return Set(try form.read(node, substitution)).sorted()
        }
    }

    private static var listedBounds: ValueParser {
        // Adding zero turns -0 into 0, which would otherwise name a field of its own.
        ValueParser<Double>.number.refusing("must be finite; the count is the last bucket") { !$0.isFinite }
            .map { $0 + 0 }.list.refusing("may have at most \(maxBounds) bounds") { $0.count > maxBounds }
    }

    private static var geometricBounds: ValueParser {
        let example = "{ from = 0.005, to = 60, growth = 1.25 }"
        let number = ValueParser<Double>.number.refusing(
            "must be from 1e-30 to 1e30; for bounds of zero or below, write a list"
        ) { !(1e-30...1e30).contains($0) }
        return number.dictionary(keys: .name, example: example).map { keys throws(BadValue) in
            guard keys.count == 3, let from = keys["from"], let to = keys["to"], let growth = keys["growth"]
            else { throw BadValue("must have the keys from, to and growth and no other, such as \(example)") }
            guard to > from else { throw BadValue("must have a to that is greater than its from") }
            guard growth >= 1.01 else {
                throw BadValue("must have a growth of at least 1.01; 1.25 makes each bound 25% larger")
            }
            let bounds = (0..<maxBounds).map {
                (from * pow(growth, Double($0))).rounded(significantDigits: 3)
            }
            guard let last = bounds.firstIndex(where: { $0 >= to }) else {
                throw BadValue("would have more than \(maxBounds) bounds; raise growth or narrow the range")
            }
            return Array(bounds[...last])
        }
    }
}
