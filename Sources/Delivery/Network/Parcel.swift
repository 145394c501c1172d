import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// One request that a courier wants made.
public struct Parcel: Sendable {
    public enum Errand: Sendable {
        case write(Payload)
        /// InfluxDB 2 makes a bucket under its organisation's id, which has to be looked up.
        case findOrganization
        case createBucket(organizationID: String?)
    }

    public let id: Int
    /// As the upstream names it.
    public let bucket: Bucket
    public let errand: Errand
}

/// Finished lines, in whichever form they already have.
public enum Payload: Sendable {
    case compressed([DeflateRun])
    case text([UInt8])

    public func text() throws(MalformedBytes) -> [UInt8] {
        switch self {
        case .text(let text):
            return text
        case .compressed(let runs):
            var text: [UInt8] = []
            for run in runs { text += try run.text() }
            return text
        }
    }

    func gzipped() -> [[UInt8]] {
        switch self {
        case .text(let text): [gzip(text.span)]
        case .compressed(let runs): gzipPieces(joining: runs)
        }
    }
}
