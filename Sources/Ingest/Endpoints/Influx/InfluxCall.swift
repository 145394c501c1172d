import WeirHTTP

/// One of InfluxDB's routes that is not a write. All of them, and only they, can be passed through.
enum InfluxCall {
    /// `/query`.
    case influxQL
    case organizations, buckets
    /// Flux, SQL and Prometheus remote read.
    case otherQuery(InfluxAPI)
    case management(InfluxAPI)

    /// `path` has no leading or trailing slash, and no dot segment.
    init?(path: ArraySlice<UInt8>) {
        if path.equals("query") {
            self = .influxQL
        } else if path.equals("api/v1/prom/read") {
            self = .otherQuery(.v1)
        } else if path.equals("api/v2/orgs") {
            self = .organizations
        } else if path.equals("api/v2/buckets") {
            self = .buckets
        } else if path.starts(with: "api/v2/".utf8) || path.starts(with: "api/v3/".utf8) {
            let api: InfluxAPI = path.starts(with: "api/v2/".utf8) ? .v2 : .v3
            let resource = path.dropFirst("api/v2/".utf8.count).prefix { $0 != UInt8(ascii: "/") }
            // Servers and their proxies differ in how they read escapes, capitals and doubled slashes. So
            // only a plain name passes, and no other spelling of a write route can.
            guard !resource.isEmpty, resource.allSatisfy(Self.isPlain), !resource.starts(with: "write".utf8)
            else { return nil }
            self = resource.starts(with: "query".utf8) ? .otherQuery(api) : .management(api)
        } else {
            return nil
        }
    }

    var errorFormat: InfluxAPI {
        switch self {
        case .influxQL: .v1
        case .organizations, .buckets: .v2
        case .otherQuery(let api), .management(let api): api
        }
    }

    private static func isPlain(_ byte: UInt8) -> Bool {
        "abcdefghijklmnopqrstuvwxyz0123456789_-.".utf8.contains(byte)
    }
}

/// Whether any server or proxy could read a segment of `path` as `.` or `..`.
func hasDotSegment(_ path: ArraySlice<UInt8>) -> Bool {
    // Each proxy on the way may decode once more. Nothing honest is encoded three times.
    let decoded = Parameters.decoded(Parameters.decoded(path))
    guard Parameters.decoded(decoded).count == decoded.count else { return true }
    return decoded.split { $0 == UInt8(ascii: "/") || $0 == UInt8(ascii: "\\") }.contains { segment in
        let name = segment.prefix { !";?#\0".utf8.contains($0) }.trimmed
        return name.equals(".") || name.equals("..")
    }
}
