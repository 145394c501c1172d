import WeirDelivery
import WeirLineProtocol
import WeirPlatform

/// A point that a client writes to an edge.
struct EdgePoint {
    enum Kind: String {
        case plain
        /// The hub rolls it up.
        case counted
        /// The edge rolls it up, and forwards the rows too.
        case summarized
        /// The hub's transform drops it.
        case filtered
        /// The hub's token may not write it.
        case banned
        /// It becomes too old for the hub within seconds.
        case aging
    }

    let id: Int
    let kind: Kind
    let series: Int
    let seconds: Int

    init(id: Int, nowSeconds: Int, using random: inout SeededRandom) {
        self.id = id
        kind = random.pick([.plain, .counted, .counted, .counted, .summarized, .filtered, .banned, .aging])
        series = random.number(0...3)
        seconds = kind == .aging ? nowSeconds - Hub.maxAgeSeconds + random.number(0...10) : nowSeconds
    }

    var line: String { "\(kind.rawValue),k=\(series) v=\(id),id=\(id) \(seconds)000000000\n" }

    /// The ids in finished lines. Rows have none.
    static func ids(in text: [UInt8]) -> [Int] {
        text.split { $0 == UInt8(ascii: ",") || $0 == UInt8(ascii: " ") }.filter {
            $0.starts(with: "id=".utf8)
        }
        .compactMap { Int(String(decoding: $0.dropFirst(3), as: UTF8.self)) }
    }
}
