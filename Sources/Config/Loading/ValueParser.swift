/// What is wrong with a value, worded to follow its key.
struct BadValue: Error {
    let cause: String
    /// The path from the key to the invalid part, such as `.duration`.
    var member = ""
    var line: Int?

    init(_ cause: String) { self.cause = cause }
}

/// Reads and validates one type of value, such as a size or a list of globs.
struct ValueParser<Value> {
    let read: (TOMLNode, Substitution) throws(BadValue) -> Value

    /// A single value, read from its text. So `8` and `"8"` are the same, and any may be `"${NAME}"`.
    static func scalar(_ expected: String, isSecret: Bool = false, _ parse: @escaping (String) -> Value?)
        -> ValueParser
    {
        ValueParser { node, substitution throws(BadValue) in
            var text: String?
            var shown: String
            switch node.value {
            case .string(let written):
                text = try substitution.apply(to: written)
                shown = written.quoted
            case .integer(let number): (text, shown) = ("\(number)", "\(number)")
            case .float(let number): (text, shown) = ("\(number)", "\(number)")
            case .boolean(let flag): (text, shown) = ("\(flag)", "\(flag)")
            case .table: shown = "a table"
            case .array: shown = "a list"
            case .date: shown = "a date"
            }
            if let value = text.flatMap(parse) { return value }
            throw BadValue("must be \(expected)" + (isSecret ? "" : ", not \(shown)"))
        }
    }

    /// Requires a quoted string. TOML would turn an unquoted `1e3` or `0x10` into different text.
    var inQuotes: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            guard case .string = node.value else { throw BadValue("must be text, in quotes") }
            return try read(node, substitution)
        }
    }

    func map<Other>(_ transform: @escaping (Value) throws(BadValue) -> Other) -> ValueParser<Other> {
        ValueParser<Other> { node, substitution throws(BadValue) in try transform(read(node, substitution)) }
    }

    func refusing(_ cause: String, if isBad: @escaping (Value) -> Bool) -> ValueParser {
        map { value throws(BadValue) in
            if isBad(value) { throw BadValue(cause) }
            return value
        }
    }

    /// A list of these. A single value is read as a list of one.
    var list: ValueParser<[Value]> {
        ValueParser<[Value]> { node, substitution throws(BadValue) in
            guard case .array(let elements) = node.value else { return [try read(node, substitution)] }
            return try elements.map { element throws(BadValue) in try read(part: element, "", substitution) }
        }
    }

    var nonEmptyList: ValueParser<[Value]> { list.refusing("must not be an empty list", if: \.isEmpty) }

    /// A table of these, whose keys the user chooses.
    func table(keys: ValueParser<String>, example: String) -> ValueParser<[(key: String, value: Value)]> {
        ValueParser<[(key: String, value: Value)]> { node, substitution throws(BadValue) in
            guard case .table(let members) = node.value else {
                throw BadValue("must be a table, such as \(example)")
            }
            return try members.map { member throws(BadValue) in
                let key = TOMLNode(key: "", line: member.line, value: .string(member.key))
                return (
                    try keys.read(part: key, " has a key that", substitution),
                    try read(part: member, ".\(member.key.quoted)", substitution)
                )
            }
        }
    }

    func dictionary(keys: ValueParser<String>, example: String) -> ValueParser<[String: Value]> {
        table(keys: keys, example: example).map { Dictionary($0.map { ($0.key, $0.value) }) { $1 } }
    }

    /// Reads a member of a list or table. `name` follows the key in an error.
    func read(part node: TOMLNode, _ name: String, _ substitution: Substitution) throws(BadValue)
        -> Value
    {
        do {
            return try read(node, substitution)
        } catch var error {
            error.member = name + error.member
            error.line = error.line ?? node.line
            throw error
        }
    }
}
