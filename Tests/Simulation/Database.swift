import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// A simulated InfluxDB. It reads lines with its own few splits, and shares no code with weir's parser.
final class Database {
    struct Cell: Hashable {
        let bucket: Bucket
        let seriesKey: String
        let nanoseconds: Int
    }

    enum Behavior: CaseIterable { case healthy, down, flaky, throttling, unauthorized, oneBucketFails }

    var behavior = Behavior.healthy
    var missingBuckets: Set<Bucket> = []
    var maxBodyBytes = Int.max

    /// As in InfluxDB, a write to the same series and time merges its fields over the old ones.
    private(set) var cells: [Cell: [String: Double]] = [:]
    /// A replaced value can make a correction that equals an earlier row, and so looks like a resend.
    private(set) var repeatedSeriesRows = 0
    /// The fields of each cell's latest write alone.
    private(set) var lastWrites: [Cell: [String: Double]] = [:]
    private(set) var storedIDs: Set<Int> = []
    /// Every different row that has arrived, with its bucket.
    private(set) var rows: Set<String> = []
    private(set) var corrections = 0

    func answer(_ request: OutgoingRequest, using random: inout SeededRandom) throws -> Result<Reply, NoReply>
    {
        let (text, isWrite) = (Array(request.body.joined()), request.url.hasPrefix("/write?db="))
        // The name follows `db=` in a write, and is in encoded quotes in CREATE DATABASE.
        let name =
            isWrite
            ? request.url.dropFirst(10).prefix { $0 != "&" } : self.text(text[...]).split(separator: "%22")[1]
        let bucket = Bucket(String(name))
        switch behavior {
        case .down: return .failure(NoReply(.unreachable, "refused"))
        case .unauthorized: return .error(401, "authorization failed")
        case .throttling where random.chance(0.7):
            return .success(Reply(status: 429, retryAfter: .seconds(2)))
        case .oneBucketFails where bucket == Settings.buckets[1]: return .error(500, "engine is closed")
        case .flaky where random.chance(0.25): return .failure(NoReply(.timeout, "timed out before storing"))
        default: break
        }
        guard isWrite else {
            missingBuckets.remove(bucket)
            return .success(Reply(status: 200))
        }
        guard !missingBuckets.contains(bucket) else { return .error(404, "database not found") }
        guard text.count <= maxBodyBytes else { return .error(413, "Request Entity Too Large") }
        let result = try write(text.split(separator: UInt8(ascii: "\n")), to: bucket)
        return behavior == .flaky && random.chance(0.3)
            ? .failure(NoReply(.timeout, "timed out after storing")) : result
    }

    private func write(_ lines: [ArraySlice<UInt8>], to bucket: Bucket) throws -> Result<Reply, NoReply> {
        guard !lines.contains(where: { $0.starts(with: "poison".utf8) }) else { return .error(400, "no") }
        var conflicts = 0
        for line in lines {
            let parts = line.split(separator: UInt8(ascii: " "))
            guard parts.count == 3, let time = Int(text(parts[2])) else {
                throw BrokenPromise(description: "garbled: \(text(line))")
            }
            if line.starts(with: "raw".utf8),
                parts[1].prefix(while: { $0 != UInt8(ascii: ",") }).last == UInt8(ascii: "i")
            {
                conflicts += 1
                continue
            }
            var fields: [String: Double] = [:]
            for field in parts[1].split(separator: UInt8(ascii: ",")) {
                let pair = field.split(separator: UInt8(ascii: "="))
                fields[text(pair[0])] = Double(text(pair[1].filter { $0 != UInt8(ascii: "i") }[...]))
            }
            let cell = Cell(bucket: bucket, seriesKey: text(parts[0]), nanoseconds: time)
            if let id = fields["id"] {
                storedIDs.insert(Int(id))
            } else if rows.insert("\(bucket) \(text(line))").inserted {
                if cells[cell] != nil { corrections += 1 }
            } else if cell.seriesKey.hasPrefix(SeriesRule.rowName) {
                repeatedSeriesRows += 1
            }
            cells[cell, default: [:]].merge(fields) { $1 }
            lastWrites[cell] = fields
        }
        guard conflicts > 0 else { return .success(Reply(status: 204)) }
        return .error(
            400,
            #"partial write: field type conflict: input field \"v\" on measurement \"raw\" is type integer, "#
                + "already exists as type float dropped=\(conflicts)")
    }

    private func text(_ bytes: ArraySlice<UInt8>) -> String { String(decoding: bytes, as: UTF8.self) }
}

extension Result<Reply, NoReply> {
    /// In the shape of InfluxDB 1.x.
    static func error(_ status: Int, _ message: String) -> Self {
        .success(Reply(status: status, body: Array(#"{"error":"\#(message)"}"#.utf8)))
    }
}
