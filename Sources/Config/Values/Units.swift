/// Sizes and durations as the configuration writes them: `32MiB`, `1.5GB`, `200ms`, `1h30m`.
public enum Units {
    private static let sizes: [(name: String, scale: Int)] = [
        ("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1),
        ("TB", 1_000_000_000_000), ("GB", 1_000_000_000), ("MB", 1_000_000), ("KB", 1000),
    ]

    private static let durations: [(name: String, scale: Int)] = [
        ("d", 86_400_000_000_000), ("h", 3_600_000_000_000), ("m", 60_000_000_000),
        ("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000), ("ns", 1),
        ("µs", 1000), ("w", 604_800_000_000_000),
    ]

    /// A bare number is bytes.
    public static func bytes(_ text: String) -> Int? {
        var rest = text[...]
        guard let (number, unit) = takeQuantity(from: &rest), rest.isEmpty else { return nil }
        let name = unit.isEmpty ? "b" : unit.lowercased()
        return sizes.first { $0.name.lowercased() == name }.flatMap { scaled(number, by: $0.scale) }
    }

    public static func duration(_ text: String) -> Duration? {
        if text == "0" { return .zero }
        var rest = text[...]
        var total = 0
        repeat {
            guard let (number, unit) = takeQuantity(from: &rest),
                let scale = durations.first(where: { $0.name == unit })?.scale,
                let part = scaled(number, by: scale), part <= Int.max - total
            else { return nil }
            total += part
        } while !rest.isEmpty
        return .nanoseconds(total)
    }

    /// In the largest unit that leaves no remainder.
    public static func text(bytes: Int) -> String { exact(bytes, in: sizes) ?? "0B" }

    /// In the largest unit that leaves no remainder.
    public static func text(_ duration: Duration) -> String {
        exact(Int(clamping: duration.attoseconds / 1_000_000_000), in: durations) ?? "0s"
    }

    private static func exact(_ value: Int, in units: [(name: String, scale: Int)]) -> String? {
        guard value != 0, let unit = units.first(where: { value % $0.scale == 0 }) else { return nil }
        return "\(value / unit.scale)\(unit.name)"
    }

    private static func takeQuantity(from text: inout Substring) -> (number: Substring, unit: Substring)? {
        let number = text.prefix { $0.isASCII && ($0.isNumber || $0 == ".") }
        let unit = text[number.endIndex...].drop { $0 == " " }.prefix(while: \.isLetter)
        text = text[unit.endIndex...].drop { $0 == " " }
        return number.isEmpty ? nil : (number, unit)
    }

    /// A decimal number times `scale`, rounded down, in integers so that `0.1s` is exact.
    static func scaled(_ number: Substring, by scale: Int) -> Int? {
        let parts = number.split(separator: ".", omittingEmptySubsequences: false)
        guard parts.count <= 2, number.count <= 20, !parts.contains(where: \.isEmpty),
            let digits = UInt64(parts.joined())
        else { return nil }
        let divisor = parts.dropFirst().joined().reduce(UInt128(1)) { product, _ in product * 10 }
        return Int(exactly: UInt128(digits) * UInt128(scale) / divisor)
    }
}
