import FoundationEssentials
import WeirHTTPClient

/// InfluxDB's answer to statements whose values are all text. A statement can fail under a 200.
struct QueryResults: Decodable {
    private struct Statement: Decodable {
        struct Series: Decodable { let values: [[String]]? }
        let series: [Series]?
        let error: String?
    }

    private let results: [Statement]

    init?(_ reply: Reply) {
        guard let decoded = try? JSONDecoder().decode(Self.self, from: Data(reply.body)) else { return nil }
        self = decoded
    }

    var error: String? { results.lazy.compactMap(\.error).first }
    var rows: [[String]] { results.flatMap { $0.series ?? [] }.flatMap { $0.values ?? [] } }
}
