/// Formats counts, sizes and durations for people to read.
public enum Rounded {
    /// `1,234,567`.
    public static func count(_ value: Int) -> String {
        let digits = String(value.magnitude)
        let grouped = zip(digits, (0..<digits.count).reversed()).map {
            $1 > 0 && $1 % 3 == 0 ? "\($0)," : "\($0)"
        }
        return (value < 0 ? "-" : "") + grouped.joined()
    }

    /// `1 point`, `2 points`.
    public static func count(_ value: Int, _ noun: String) -> String {
        "\(count(value)) \(noun)\(value == 1 ? "" : "s")"
    }

    /// `0.5`, `1,234`.
    public static func number(_ value: Double) -> String {
        value < 10 ? tenths(value) : count(Int(exactly: value.rounded()) ?? .max)
    }

    /// `1.5 GiB`.
    public static func size(_ bytes: Int) -> String {
        let power = min(4, (max(bytes, 1).bitWidth - 1 - max(bytes, 1).leadingZeroBitCount) / 10)
        return
            "\(tenths(Double(bytes) / Double(1 << (10 * power)))) \(["B", "KiB", "MiB", "GiB", "TiB"][power])"
    }

    /// `90 s`, `5 min`, `3 days`.
    public static func time(seconds: Double) -> String {
        let (unit, length) =
            [("days", 86_400.0), ("h", 3600), ("min", 60)].first { seconds >= 2 * $0.1 } ?? ("s", 1)
        return "\(number((seconds / length).rounded())) \(unit)"
    }

    private static func tenths(_ value: Double) -> String {
        let text = "\((value * 10).rounded() / 10)"
        return text.hasSuffix(".0") ? String(text.dropLast(2)) : text
    }
}
