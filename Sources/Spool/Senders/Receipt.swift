import WeirPlatform

/// What a hub did with some lines of one sender. It is stored in the same record as those that were accepted.
public struct Receipt: Equatable, Sendable {
    /// Consecutive lines that had the same fate.
    public struct Run: Equatable, Sendable {
        public var numbers: Range<Int>
        /// The code of the cause for which they were refused, or 0 if they were stored or filtered.
        public var refusal: UInt8

        public init(_ numbers: Range<Int>, refusal: UInt8 = 0) {
            (self.numbers, self.refusal) = (numbers, refusal)
        }
    }

    public var token: String
    public var sender: UInt64
    /// When the edge accepted the first line, by its own clock.
    public var acceptedAtSeconds: UInt32
    /// In order. A receipt with none says that the token's senders from up to that time may have been forgotten.
    public var runs: [Run]

    public init(token: String, sender: UInt64, acceptedAtSeconds: UInt32, runs: [Run]) {
        self.token = token
        self.sender = sender
        self.acceptedAtSeconds = acceptedAtSeconds
        self.runs = runs
    }

    func encode(into writer: inout ByteWriter) {
        writer.string(token)
        writer.fixed(sender)
        writer.fixed(acceptedAtSeconds)
        writer.list(runs) { writer, run in
            writer.count(run.numbers.lowerBound)
            writer.count(run.numbers.count)
            writer.fixed(run.refusal)
        }
    }

    init(from reader: inout ByteReader) throws(MalformedBytes) {
        (token, sender, acceptedAtSeconds) = (try reader.string(), try reader.fixed(), try reader.fixed())
        runs = try reader.list { reader in
            let first = try reader.count()
            return Run(first..<first + (try reader.count()), refusal: try reader.fixed())
        }
    }
}

/// What a hub remembers of some lines that an edge is sending.
public struct Recollection: Equatable, Sendable {
    /// Those that it has already stored or refused, in order.
    public var runs: [Receipt.Run]
    /// Whether it may have had the others too, and lost or forgotten their receipts.
    public var isUncertain: Bool

    public init(runs: [Receipt.Run] = [], isUncertain: Bool = false) {
        (self.runs, self.isUncertain) = (runs, isUncertain)
    }
}
