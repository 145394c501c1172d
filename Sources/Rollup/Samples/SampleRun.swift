import WeirPlatform

/// Consecutive samples of one field of one series, within one window.
struct SampleRun: Equatable {
    /// The sample before them. It is in an earlier window if they are the window's first.
    var previous: Sample?
    /// Ascending by time, with no time twice.
    var samples: [Sample] = []
}

// Stored as a count, the times and then the values, with `previous` in front of the others.
//
// Times are in the largest unit that divides them all, each as the change of the step from the one before. If every
// value is a decimal with few digits, each is stored as an integer's difference from the one before, else as a float.
extension SampleRun {
    private static let timeUnits: [Int64] = [1_000_000_000, 1_000_000, 1000, 1]
    private static let valueScales: [Double] = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9]

    func encode(to writer: inout ByteWriter) {
        let all = previous.map { [$0] + samples } ?? samples
        let (unit, scale) = (Self.timeUnit(of: all), Self.valueScale(of: all))
        writer.count(samples.count << 1 | (previous == nil ? 0 : 1))
        writer.count(scale << 2 | unit)
        writer.bytes.append(addingCapacity: 20 * all.count) { output in
            var (time, step): (Int64, Int64) = (0, 0)
            for index in all.indices {
                let next = Self.divide(all[index].time, byUnit: unit)
                output.append(signed: next &- time &- step)
                (time, step) = (next, index == 0 ? 0 : next &- time)
            }
            guard scale < Self.valueScales.count else {
                for sample in all { output.append(fixed: sample.value.bitPattern) }
                return
            }
            let factor = Self.valueScales[scale]
            var digits: Int64 = 0
            for sample in all {
                let next = Int64(Self.nearestInteger(sample.value * factor))
                output.append(signed: next - digits)
                digits = next
            }
        }
    }

    init(from reader: inout ByteReader) throws {
        let (counts, scales) = (try reader.count(), try reader.count())
        let (count, unit, scale) = (counts >> 1 + counts & 1, Self.timeUnits[scales & 3], scales >> 2)
        guard counts > 1, count <= reader.remaining else { throw MalformedBytes() }
        samples = Array(repeating: Sample(time: 0, value: 0), count: count)
        var all = samples.mutableSpan
        var (time, step): (Int64, Int64) = (0, 0)
        for index in 0..<count {
            let next = try time &+ step &+ reader.signed()
            (time, step) = (next, index == 0 ? 0 : next &- time)
            all[index].time = time &* unit
        }
        if scale < Self.valueScales.count {
            let factor = Self.valueScales[scale]
            var digits: Int64 = 0
            for index in 0..<count {
                digits &+= try reader.signed()
                all[index].value = Double(digits) / factor
            }
        } else {
            for index in 0..<count { all[index].value = try reader.double() }
        }
        if counts & 1 == 1 { previous = samples.removeFirst() }
    }

    private static func timeUnit(of samples: [Sample]) -> Int {
        var unit = 0
        for sample in samples {
            while divide(sample.time, byUnit: unit) &* timeUnits[unit] != sample.time { unit += 1 }
        }
        return unit
    }

    /// Dividing by a constant is many times faster.
    @inline(always) private static func divide(_ time: Int64, byUnit unit: Int) -> Int64 {
        switch unit {
        case 0: time / 1_000_000_000
        case 1: time / 1_000_000
        case 2: time / 1000
        default: time
        }
    }

    /// The position of the first scale that gives every value back bit for bit, or one past the last.
    private static func valueScale(of samples: [Sample]) -> Int {
        let scale = valueScales.firstIndex { factor in
            samples.allSatisfy { sample in
                let digits = nearestInteger(sample.value * factor)
                return abs(digits) < 0x1p51 && (digits / factor).bitPattern == sample.value.bitPattern
            }
        }
        return scale ?? valueScales.count
    }

    /// For magnitudes below 2⁵¹. `rounded()` is a library call on older processors.
    @inline(always) private static func nearestInteger(_ value: Double) -> Double {
        value + 0x1.8p52 - 0x1.8p52
    }
}

// As `ByteWriter` writes them, without an array's checks for each byte.
extension OutputSpan<UInt8> {
    @_lifetime(self: copy self) @inline(always) fileprivate mutating func append(signed value: Int64) {
        var rest = UInt64(bitPattern: (value &<< 1) ^ (value >> 63))
        while rest >= 0x80 {
            append(UInt8(truncatingIfNeeded: rest) | 0x80)
            rest >>= 7
        }
        append(UInt8(truncatingIfNeeded: rest))
    }

    @_lifetime(self: copy self) @inline(always) fileprivate mutating func append(fixed value: UInt64) {
        for byte in 0..<8 { append(UInt8(truncatingIfNeeded: value >> (8 * byte))) }
    }
}
