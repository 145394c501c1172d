import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// Runs lines through the write pipeline as one token, with no gateway and no spool.
///
/// Each line is a write of its own, and counts towards `max_series` and `max_tag_values` for the next.
public final class Trial {
    public struct Result: Encodable {
        public enum Outcome: String, Encodable { case stored, filtered, refused }

        public let outcome: Outcome
        /// The transforms that selected the point, in order. The last is the one that dropped a filtered point.
        public var transforms: [String] = []
        /// The line as it would be stored.
        public var point: String?
        public var bucket: String?
        /// Those that would get the point raw.
        public var upstreams: [String]?
        /// The position in the file, from 1, of the schema that applies.
        public var schema: Int?
        /// The measurements of the rows that the point would count in.
        public var rollups: [String]?
        /// Why the line is refused.
        public var message: String?

        public init(refusal: String) { (outcome, message) = (.refused, refusal) }
        fileprivate init(_ outcome: Outcome) { self.outcome = outcome }
    }

    /// Why the gateway would refuse the whole request.
    public struct Refusal: Error, CustomStringConvertible {
        public let description: String
    }

    private let table: RoutingTable
    private let rules: TokenRules
    private let workspace: PipelineWorkspace
    private let request: WriteRequest

    /// `headers` are taken as a trusted proxy's, with their names in lower case.
    public init(
        _ configuration: Configuration, token: Token, bucket name: String, precision: Precision,
        headers: [String: String], client: IPAddress?, geoIP: GeoDatabase?, time: any TimeSource
    ) throws(Refusal) {
        let shared = SharedLineState()
        table = RoutingTable(configuration)
        let transforms = TokenTransforms(
            token, from: configuration.transforms.map(CompiledTransform.init), table: table, shared: shared)
        rules = TokenRules(
            token, transforms: transforms, schemas: configuration.schemas.map(SchemaRules.init),
            shared: shared)
        workspace = PipelineWorkspace(shared: shared)
        let routes: BucketRoutes
        do {
            routes = try Destination(named: Array(name.utf8)[...], for: token, rules: rules, in: table).routes
        } catch {
            throw Refusal(description: error.message)
        }
        var tags = token.headerTags.compactMap { key, header in
            headers[header.lowercased()].map { (key: key, value: $0) }
        }
        if let client {
            RequestTags(token, database: geoIP, sightings: TagSightings())?.complete(&tags, for: client)
        }
        request = WriteRequest(
            routes: routes, ruleGeneration: .unruled, precision: precision, arrival: time.wallNanoseconds,
            now: time.now, headerTags: tags)
    }

    /// `line` is one point in line protocol.
    public func run(_ line: Span<UInt8>) -> Result {
        var pipeline = WritePipeline(request, rules: rules, maxOutputBytes: .max, workspace: workspace)
        var offset = 0
        while pipeline.process(line, from: &offset, sliceBytes: line.count) == .unfinished {}
        var results = pipeline.finish()
        results.settleClaims(isStored: results.rejected == 0)

        var result = Result(.filtered)
        if let error = results.errors.first {
            result = Result(refusal: error.message)
        } else if let output = results.outputs.first {
            result = describe(output)
        }
        results.transformed?.forEachCount { name, _ in result.transforms.append(name) }
        return result
    }

    private func describe(_ output: Lines) -> Result {
        var result = Result(.stored)
        let (text, routes) = (output.text, table.routes(for: output.route.bucket))
        result.point = finishedLines(in: text).first
        result.bucket = output.route.bucket.name
        result.upstreams = output.route.upstreams

        var line = FinishedLine()
        guard line.read(text.span, from: 0) else { return result }
        let name = unescape(text.span.extracting(line.measurement(in: text.span)), as: .measurement)
        let tags = line.tags(in: text.span)
        result.schema = routes.schemaIndex(for: name.span).map { $0 + 1 }
        result.rollups = routes.rollupIndices(for: name.span, tags: tags.span, in: text.span).map {
            table.configuration.rollups[$0].nameParts.joined(separator: String(lossy: name.span))
        }
        return result
    }
}
