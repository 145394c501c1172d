/// The state of loading one file. Problems are collected, so that a single run reports them all.
final class LoadContext {
    let substitution: Substitution
    private(set) var problems: [ConfigError.Problem] = []
    /// Every key that was asked for, under the heading of its table.
    var knownKeys: [String: [String]] = [:]
    private var unknown: [(heading: String, node: TOMLNode)] = []

    init(substitution: Substitution) { self.substitution = substitution }

    func report(_ message: String, line: Int) { problems.append(.init(line: line, message: message)) }
    func reportUnknown(_ node: TOMLNode, under heading: String) { unknown.append((heading, node)) }

    /// Unknown keys come first, since a misspelling is often the cause of what follows.
    var allProblems: [ConfigError.Problem] {
        let misspelt = unknown.sorted { $0.node.line < $1.node.line }.map { heading, node in
            ConfigError.Problem(line: node.line, message: describe(unknown: node.key, under: heading))
        }
        return misspelt + problems.sorted { $0.line ?? 0 < $1.line ?? 0 }
    }

    private func describe(unknown key: String, under heading: String) -> String {
        let start = "unknown key \(key.quoted)" + (heading.isEmpty ? "" : " in \(heading)")
        if let advice = TelegrafKeys.advice(for: key) { return "\(start); \(advice)" }
        let otherTables = knownKeys.filter { !$0.key.isEmpty && $0.value.contains(key) }.keys.sorted()
        let known = knownKeys[heading] ?? []
        let nearest = Spelling.nearest(to: key, among: known)
        if let nearest, otherTables.isEmpty || !heading.isEmpty {
            return "\(start); did you mean \(nearest.quoted)?"
        }
        if !otherTables.isEmpty { return "\(start); it belongs in \(otherTables.joined(separator: " or "))" }
        return "\(start); the keys here are \(known.joined(separator: ", "))"
    }
}

/// Hands out a table's values by key. A key that nobody asks for is reported as unknown.
final class TableReader {
    let line: Int
    private let heading: String
    private let members: [TOMLNode]
    private let context: LoadContext
    private var requestedKeys: [String] = []

    init(_ members: [TOMLNode], heading: String, line: Int, context: LoadContext) {
        self.members = members
        self.heading = heading
        self.line = line
        self.context = context
    }

    func has(_ key: String) -> Bool { members.contains { $0.key == key } }

    /// Nil where the key is absent, or its value is bad and has been reported.
    func optional<Value>(_ key: String, _ parser: ValueParser<Value>) -> Value? {
        guard let node = take(key) else { return nil }
        do {
            return try parser.read(node, context.substitution)
        } catch {
            context.report("\(key)\(error.member) \(error.cause)", line: error.line ?? node.line)
            return nil
        }
    }

    func required<Value>(_ key: String, _ parser: ValueParser<Value>, example: String) -> Value? {
        require(key, example: example)
        return optional(key, parser)
    }

    func require(_ key: String, example: String) {
        if !has(key) { context.report("\(heading) needs \(key), such as \(key) = \(example)", line: line) }
    }

    /// Leaves the default in place where the key is absent.
    func read<Value>(_ key: String, _ parser: ValueParser<Value>, into value: inout Value) {
        if let found = optional(key, parser) { value = found }
    }

    /// Reports a problem on the line of `key`, or else of the table's heading.
    func report(_ key: String, _ message: String) {
        context.report(message, line: members.first { $0.key == key }?.line ?? line)
    }

    /// Reads `[key]`. A missing table is read as an empty one.
    func table<Value>(_ key: String, _ read: (TableReader) -> Value) -> Value {
        let node = take(key)
        var members: [TOMLNode] = []
        if case .table(let found) = node?.value {
            members = found
        } else if node != nil {
            report(key, "\(key) must be one table, written [\(key)]")
        }
        return TableReader(members, heading: "[\(key)]", line: node?.line ?? line, context: context).readAll(
            read)
    }

    /// Reads each `[[key]]`.
    func tables<Value>(_ key: String, _ read: (TableReader) -> Value) -> [Entry<Value>] {
        let heading = "[[\(key)]]"
        // Reading an empty table reveals its keys, so that a misplaced key can be pointed to this table.
        let probe = LoadContext(substitution: context.substitution)
        _ = TableReader([], heading: heading, line: line, context: probe).readAll(read)
        context.knownKeys[heading] = probe.knownKeys[heading]

        guard let node = take(key) else { return [] }
        let problem = "each \(key) is a table of its own, written \(heading) with two brackets"
        guard case .array(let elements) = node.value else {
            report(key, problem)
            return []
        }
        return elements.compactMap { element in
            guard case .table(let members) = element.value else {
                context.report(problem, line: element.line)
                return nil
            }
            let table = TableReader(members, heading: heading, line: element.line, context: context)
            return Entry(value: table.readAll(read), table: table)
        }
    }

    /// Runs `read`, then reports the keys that it did not read.
    func readAll<Value>(_ read: (TableReader) -> Value) -> Value {
        let value = read(self)
        context.knownKeys[heading] = requestedKeys
        for node in members where !requestedKeys.contains(node.key) {
            context.reportUnknown(node, under: heading)
        }
        return value
    }

    private func take(_ key: String) -> TOMLNode? {
        requestedKeys.append(key)
        return members.first { $0.key == key }
    }
}

/// A value with the table that it came from, so that a later check can point at a line.
struct Entry<Value> {
    let value: Value
    let table: TableReader
}
