import Glibc

extension Double {
    /// The shortest digits that read back as this finite number, with no exponent: `2`, `0.5`, `0.00001`.
    public var plainDecimal: String {
        let parts = magnitude.description.split(separator: "e")
        var digits = Array(parts[0].filter { $0 != "." })
        var point = parts[0].prefix { $0 != "." }.count + (parts.dropFirst().first.flatMap { Int($0) } ?? 0)
        if point < 1 { (digits, point) = (repeatElement("0", count: 1 - point) + digits, 1) }
        digits += repeatElement("0", count: max(point - digits.count, 0))
        while digits.count > point, digits.last == "0" { digits.removeLast() }
        if digits.count > point { digits.insert(".", at: point) }
        return (self < 0 ? "-" : "") + String(digits)
    }

    /// Rounds as `printf` does, for 1 to 17 digits.
    public func rounded(significantDigits: Int) -> Double {
        var text = [CChar](repeating: 0, count: 32)
        _ = withVaList([self]) { vsnprintf(&text, 32, "%.\(significantDigits - 1)e", $0) }
        return strtod(text, nil)
    }
}
