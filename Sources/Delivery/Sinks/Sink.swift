import WeirCompression
import WeirConfig
import WeirHTTPClient
import WeirHub
import WeirLineProtocol
import WeirPlatform

/// A kind of upstream: it encodes a batch, sends it, and says what the answer means.
///
/// To add one, write a file that conforms to this, and name it in `Upstream.sink` below. Queues, retries,
/// fairness and dead letters then work for it unchanged.
public protocol Sink: Sendable {
    /// Whether the upstream gets unsigned fields as integers, where they fit.
    var takesUnsignedAsIntegers: Bool { get }

    func write(_ request: UpstreamRequest) -> SinkStep

    /// Checks the address, the certificate and the credentials, and stores nothing.
    func probe() -> SinkStep
}

extension Upstream {
    public var sink: any Sink { makeSink(logger: .silent) }

    /// A sink may remember things about its upstream, so keep it for as long as the settings stay the same.
    func makeSink(logger: Logger) -> any Sink {
        switch api {
        case .v1: InfluxSink(self, version: .v1, logger: logger)
        case .v2: InfluxSink(self, version: .v2, logger: logger)
        case .v3: InfluxSink(self, version: .v3, logger: logger)
        case .weir: HubSink(upstream: self)
        case .file: FileSink(folder: url, disk: SystemDisk(), timeout: timeout)
        }
    }
}

/// What a sink needs next. A write may take several exchanges, such as creating its bucket first, and the
/// caller makes them, so that many can be under way on one thread.
public enum SinkStep {
    case finished(Verdict)
    case exchange(OutgoingRequest, then: (Result<Reply, NoReply>) -> SinkStep)
    /// Work that may take long, such as a sync. It gets a thread of its own, so that other buckets go on.
    case blocking(@Sendable () -> Verdict)

    /// Makes the exchanges one after another.
    public func run(through send: (OutgoingRequest) throws -> Result<Reply, NoReply>) rethrows -> Verdict {
        var step = self
        while true {
            switch step {
            case .finished(let verdict): return verdict
            case .blocking(let work): return work()
            case .exchange(let request, let next): step = next(try send(request))
            }
        }
    }
}

/// Lines to write to one bucket.
public struct UpstreamRequest: Sendable {
    public let id: Int
    /// As the upstream names it.
    public internal(set) var bucket: Bucket
    public let payload: Payload
    /// Part of its batch has been rejected before, so the sink need not check again why.
    public let isPartOfSearch: Bool
    /// The ids of its lines. It is empty for a line that is sent out of turn, as a witness.
    var manifest = Manifest()
}

/// Finished lines, in whichever form they already have.
public enum Payload: Sendable {
    case compressed([DeflateRun])
    case text([UInt8])

    /// A write that stores nothing.
    static let empty = Payload.text([UInt8(ascii: "\n")])

    var isEmpty: Bool { if case .text(let text) = self { text == [UInt8(ascii: "\n")] } else { false } }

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

    /// In pieces, which are sent one after another.
    func gzipped() -> [[UInt8]] {
        switch self {
        case .text(let text): [gzip(text.span)]
        case .compressed(let runs): gzipPieces(joining: runs)
        }
    }
}
