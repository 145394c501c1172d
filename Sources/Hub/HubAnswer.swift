import WeirPlatform

/// The routes that a hub serves to its edges, without their leading slash.
public enum HubRoute {
    public static let write: StaticString = "weir/v1/write"
    /// Checks an edge's secret, and stores nothing.
    public static let ping: StaticString = "weir/v1/ping"
}

/// The body of every answer on those routes. Nothing but a hub sends one, so an edge never takes another
/// server's 2xx as proof that its lines are stored.
public struct HubAnswer: Decodable, Equatable, Sendable {
    public struct Refusal: Decodable, Equatable, Sendable {
        public var reason: String
        /// Indices in the request, from 0 for the line after the manifest.
        public var lines: [Int]

        public init(reason: String, lines: [Int]) { (self.reason, self.lines) = (reason, lines) }
    }

    private var hub = 1
    /// In the answer to a write that is on disk: every line that the hub refused, now or earlier.
    public private(set) var refused: [Refusal]?
    /// Why the whole request was refused, and the label of that cause in the hub's metrics.
    public private(set) var error: String?
    public private(set) var cause: String?

    public init(refused: [Refusal]) { self.refused = refused }

    public init(error: String, cause: String) { (self.error, self.cause) = (error, cause) }

    /// Nil unless a hub sent `body`.
    public init?(body: [UInt8]) {
        guard let answer = try? JSON.decode(HubAnswer.self, from: body), answer.hub == 1 else { return nil }
        self = answer
    }

    /// Written by hand, since an encoder would hold an HTTP loop for long over a list of many lines.
    public func encoded() -> [UInt8] {
        if let error, let cause {
            return Array(#"{"hub":1,"error":\#(JSON.quoted(error)),"cause":\#(JSON.quoted(cause))}\#n"#.utf8)
        }
        let refusals = (refused ?? []).map { refusal in
            let lines = refusal.lines.lazy.map { String($0) }.joined(separator: ",")
            return #"{"reason":\#(JSON.quoted(refusal.reason)),"lines":[\#(lines)]}"#
        }
        return Array(#"{"hub":1,"refused":[\#(refusals.joined(separator: ","))]}\#n"#.utf8)
    }
}
