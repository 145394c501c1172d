import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// InfluxDB's answer to a `SELECT` of one column.
public struct QueryAnswer {
    public enum Value: Codable, CustomStringConvertible, Sendable {
        case number(Double)
        case text(String)
        case flag(Bool)

        public init(from decoder: any Decoder) throws {
            let value = try decoder.singleValueContainer()
            if let number = try? value.decode(Double.self) {
                self = .number(number)
            } else if let flag = try? value.decode(Bool.self) {
                self = .flag(flag)
            } else {
                self = .text(try value.decode(String.self))
            }
        }

        public func encode(to encoder: any Encoder) throws {
            switch self {
            case .number(let number): try number.encode(to: encoder)
            case .text(let text): try text.encode(to: encoder)
            case .flag(let flag): try flag.encode(to: encoder)
            }
        }

        public var description: String {
            switch self {
            case .number(let number): number.plainDecimal
            case .text(let text): text
            case .flag(let flag): flag.description
            }
        }
    }

    public struct Row: Sendable {
        /// As RFC 3339.
        public let time: String
        public let tags: [String: String]
        public let value: Value
    }

    public enum Failure: Error {
        case noReply(NoReply)
        case unauthorized(String)
        case failed(String)
    }

    public let rows: [Row]

    /// Asks an upstream, and waits. `bucket` is the upstream's own name.
    public init(to statement: String, in bucket: Bucket, from upstream: Upstream) throws(Failure) {
        let version: InfluxRequests.Version = upstream.api == .v1 ? .v1 : upstream.api == .v3 ? .v3 : .v2
        let request = InfluxRequests(upstream: upstream, version: version).select(statement, in: bucket)
        let reply: Reply
        do { reply = try HTTPClient().send(request) } catch { throw .noReply(error) }
        guard reply.isSuccess else {
            let message = "HTTP \(reply.status): " + upstream.presentable(ErrorBody(reply).message)
            throw [401, 403].contains(reply.status) ? .unauthorized(message) : .failed(message)
        }
        guard let result = (try? JSON.decode(Body.self, from: reply.body, keys: .asDeclared))?.results.first
        else { throw .failed("the answer is not InfluxDB's JSON, or is too long") }
        if let error = result.error { throw .failed(upstream.presentable(error)) }
        let series = result.series ?? []
        if result.partial == true || series.contains(where: { $0.partial == true }) {
            throw .failed("the answer was cut short by max-row-limit; ask for fewer groups or intervals")
        }
        rows = series.flatMap { series in
            (series.values ?? []).compactMap { cells -> Row? in
                guard cells.count == 2, case .text(let time) = cells[0], let value = cells[1] else {
                    return nil
                }
                return Row(time: time, tags: series.tags ?? [:], value: value)
            }
        }
    }

    private struct Body: Decodable {
        struct Series: Decodable {
            let tags: [String: String]?
            let values: [[Value?]]?
            let partial: Bool?
        }

        struct Statement: Decodable {
            let series: [Series]?
            let error: String?
            let partial: Bool?
        }

        let results: [Statement]
    }
}
