import Testing
import WeirConfig

private let expansions: [(keys: String, bounds: [Double])] = [
    ("from = 1, to = 8, growth = 2", [1, 2, 4, 8]),
    ("from = 1, to = 8.1, growth = 2", [1, 2, 4, 8, 16]),
    ("from = 0.005, to = 0.015, growth = 1.25", [0.005, 0.00625, 0.00781, 0.00977, 0.0122, 0.0153]),
    ("from = 1234, to = 1e5, growth = 10", [1230, 12_300, 123_000]),
    ("from = 1, to = 10, growth = 9.999", [1, 10]),
    ("from = 1, to = 2, growth = 1e30", [1, 1e30]),
]

@Test(arguments: expansions)
func `a geometric histogram has bounds of three digits, until one reaches its end`(
    keys: String, bounds: [Double]
) throws {
    #expect(try load(upstream + rule + "histogram = { \(keys) }").rollups.map(\.histogram) == [bounds])
}
