import WeirPlatform

/// One value of one field of one series.
public struct Sample: BitwiseCopyable, Equatable, Sendable {
    /// In nanoseconds.
    public var time: Int64
    public var value: Double

    public init(time: Int64, value: Double) { (self.time, self.value) = (time, value) }
}

/// The increase and the time-weighted mean of any number of series over one span of time.
///
/// Each sample contributes terms that depend only on it and its predecessor. The sums are exact, so the terms can be
/// added in any order, and taken out again when a late sample changes them.
///
///     var stats = SeriesStats()
///     stats.add(samples[...], after: previous, in: scope)
///     if let last = samples.last { stats.add(last: last, in: scope) }
public struct SeriesStats: Sendable {
    public struct Measures: OptionSet, Sendable {
        public let rawValue: UInt8

        public init(rawValue: UInt8) { self.rawValue = rawValue }

        public static var increase: Measures { Measures(rawValue: 1) }
        public static var timeMean: Measures { Measures(rawValue: 2) }
    }

    /// What is measured, and over what time.
    public struct Scope: Sendable {
        public var measures: Measures
        public var range: Range<Int64>
        public var maxGapNanoseconds: Int64

        public init(_ measures: Measures, over range: Range<Int64>, maxGapNanoseconds: Int64) {
            (self.measures, self.range, self.maxGapNanoseconds) = (measures, range, maxGapNanoseconds)
        }
    }

    /// Makes every weight less than 1, so that no weighted value overflows.
    private static var weightOfNanosecond: Double { 0x1p-64 }

    var rises = ExactSum()
    var weightedValues = ExactSum()
    var weights = ExactSum()

    public init() {}

    public var increase: Double { rises.value }

    public func rate(overNanoseconds length: Int64) -> Double {
        (increase / (Double(max(length, 1)) / 1e9)).finite
    }

    /// Nil if no value has stood for any time.
    public var timeMean: Double? {
        let weight = weights.value
        return weight > 0 ? (weightedValues.value / weight).finite : nil
    }

    var isZero: Bool { rises.value == 0 && weightedValues.value == 0 && weights.value == 0 }

    /// Adds the time up to each sample. They are one series' consecutive samples, all within the scope's range.
    public mutating func add(_ samples: ArraySlice<Sample>, after previous: Sample?, in scope: Scope) {
        count(samples, after: previous, in: scope, sign: 1)
    }

    /// Adds the time from a series' last sample to the end of the range.
    public mutating func add(last: Sample, in scope: Scope) {
        if scope.measures.contains(.timeMean) { hold(last, until: .max, in: scope, sign: 1) }
    }

    public mutating func remove(_ samples: ArraySlice<Sample>, after previous: Sample?, in scope: Scope) {
        count(samples, after: previous, in: scope, sign: -1)
    }

    public mutating func remove(last: Sample, in scope: Scope) {
        if scope.measures.contains(.timeMean) { hold(last, until: .max, in: scope, sign: -1) }
    }

    public mutating func add(_ other: SeriesStats) {
        rises.add(other.rises)
        weightedValues.add(other.weightedValues)
        weights.add(other.weights)
    }

    private mutating func count(
        _ samples: ArraySlice<Sample>, after previous: Sample?, in scope: Scope, sign: Double
    ) {
        guard let start = previous ?? samples.first else { return }
        if scope.measures.contains(.increase) {
            // The rises of an unbroken climb add up to its last value less its first. After a reset, it starts at 0.
            var before = start
            rises.add(-sign * start.value)
            for sample in samples {
                if sample.time > before.time.saturatingAdd(scope.maxGapNanoseconds) {
                    rises.add(sign * before.value)
                    rises.add(-sign * sample.value)
                } else {
                    rises.add(sample.value < before.value ? sign * before.value : 0)
                }
                before = sample
            }
            rises.add(sign * before.value)
        }
        if scope.measures.contains(.timeMean) {
            var before = start
            for sample in samples {
                hold(before, until: sample.time, in: scope, sign: sign)
                before = sample
            }
        }
    }

    @inline(always) private mutating func hold(
        _ sample: Sample, until next: Int64, in scope: Scope, sign: Double
    ) {
        let start = max(sample.time, scope.range.lowerBound)
        let end = min(next, sample.time.saturatingAdd(scope.maxGapNanoseconds), scope.range.upperBound)
        guard start < end else { return }
        let weight = sign * Double(end.saturatingSubtract(start)) * Self.weightOfNanosecond
        weights.add(weight)
        weightedValues.add(weight * sample.value)
    }
}
