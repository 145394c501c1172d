import Vectors

/// Takes a text as the pieces that deflate can write.
protocol PieceSink: ~Copyable {
    mutating func take(byte: UInt8)
    /// The first `count` bytes, at most 28. Each is a numeral: a digit or a dot.
    mutating func take(number: Window, count: Int)
    /// From 4 to 240 bytes that also stood at most 32 KiB earlier.
    mutating func take(repeatOf length: Int, distance: Int)
}

/// Finds what repeats in lines of numbers, without searching inside a number.
///
/// Measured digits repeat only by chance, yet a general compressor looks up each one. This looks once after
/// each repeat and the number that follows it, which on most lines is once for each tag and field.
struct RepeatFinder: ~Copyable {
    /// The text on both sides of an index.
    private struct Place: BitwiseCopyable {
        let before: Block
        let after: Window

        @inline(always) init?(_ text: Span<UInt8>, at index: Int) {
            guard let place = text.inner(Place.self, at: index &- Block.scalarCount) else { return nil }
            self = place
        }
    }

    private static var longestNumber: Int { 28 }
    private static var farthest: Int { 32 << 10 }
    private static var nowhere: Int { -2 * farthest }

    /// Where each hash of eight bytes was last looked up.
    private var places = InlineArray<4096, Int32>(repeating: 0)

    /// `text` is under 2 GiB. A candidate is only a guess: what goes to `sink` as a repeat has been compared.
    @inline(always) mutating func divide(_ text: Span<UInt8>, into sink: inout some PieceSink & ~Copyable) {
        for slot in places.indices { places[slot] = Int32(Self.nowhere) }
        var done = min(text.count, Block.scalarCount)
        for index in 0..<done { sink.take(byte: text[index]) }
        var endOfSource = Self.nowhere

        while let number = text.inner(Window.self, at: done) {
            let numerals = min(number.leadingNumerals, Self.longestNumber)
            let position = done &+ numerals
            guard let word = text.inner(UInt64.self, at: position), let here = Place(text, at: position)
            else {
                break
            }
            let slot = Int((word &* 0x9E37_79B1_85EB_CA87) &>> 52)
            // After a number, a line mostly goes on as the line that it was repeating did.
            let successor = numerals >= 3 ? text.index(of: word, pastNumberAt: endOfSource) : nil
            let candidate = successor ?? Int(places[slot])
            places[slot] = Int32(truncatingIfNeeded: position)

            let distance = position &- candidate
            guard distance > 0, distance <= Self.farthest, let there = Place(text, at: candidate),
                case var length = here.after.commonStart(with: there.after), length >= 4
            else {
                sink.take(number: number, count: numerals)
                sink.take(byte: UInt8(truncatingIfNeeded: word.littleEndian))
                (done, endOfSource) = (position &+ 1, Self.nowhere)
                continue
            }
            if length == Window.width { length = text.lengthOfLongRepeat(at: position, of: candidate) }
            // The number's end may belong to the repeat, as a timestamp's zeros do.
            let shared = min(here.before.commonEnd(with: there.before), numerals)
            sink.take(number: number, count: numerals &- shared)
            sink.take(repeatOf: shared &+ length, distance: distance)
            (done, endOfSource) = (position &+ length, candidate &+ length)
        }
        for index in done..<text.count { sink.take(byte: text[index]) }
    }
}

extension Span<UInt8> {
    /// Where the number at `start` ends, if what follows begins as `word` does.
    @inline(always) fileprivate func index(of word: UInt64, pastNumberAt start: Int) -> Int? {
        guard let number = inner(Window.self, at: start), case let end = start &+ number.leadingNumerals,
            let next = inner(UInt64.self, at: end), _fastPath((next ^ word).littleEndian & 0xFFFF_FFFF == 0)
        else { return nil }
        return end
    }

    /// For a repeat whose first window matched. It stops at 224 bytes, which leaves room for 16 more at its start.
    @inline(always) fileprivate func lengthOfLongRepeat(at position: Int, of source: Int) -> Int {
        var length = Window.width
        while length < 7 * Window.width, let one = inner(Window.self, at: position &+ length),
            let other = inner(Window.self, at: source &+ length)
        {
            let more = one.commonStart(with: other)
            length &+= more
            if more < Window.width { break }
        }
        return length
    }
}

extension Window {
    @inline(always) fileprivate var leadingNumerals: Int {
        (~Int(lanes { .!$0.isNotDigit .| $0.matches(UInt8(ascii: ".")) })).trailingZeroBitCount
    }

    @inline(always) fileprivate func commonStart(with other: Window) -> Int {
        (~Int(lanes(equalTo: other))).trailingZeroBitCount
    }
}

extension Block {
    @inline(always) fileprivate func commonEnd(with other: Block) -> Int {
        (~((self .== other).bits &<< 16)).leadingZeroBitCount
    }
}
