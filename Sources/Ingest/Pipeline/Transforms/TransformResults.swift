import WeirLineProtocol
import WeirSpool

/// What transforms did in one write.
final class TransformResults {
    /// A line that a transform dropped, as it is shown in a dry run or a tap.
    struct DroppedLine {
        let line: Int
        let transform: String
        let excerpt: String
    }

    /// By position in the configuration. Empty until a transform has selected a point.
    var counts: [TransformCounts] = []
    var filtered = 0
    /// The first few, and only if someone will look at them.
    var droppedLines: [DroppedLine] = []
    /// Nil unless the order across outputs matters: in a dry run, or with `to_upstreams`.
    var order: LineOrder?
    /// The new values of each `max_tag_values` entry.
    var valueClaims: [ObjectIdentifier: SeriesClaim] = [:]

    private let transforms: TokenTransforms

    init(for transforms: TokenTransforms) { self.transforms = transforms }

    @inline(always) func countMatch(of position: Int) {
        if counts.isEmpty { counts = Array(repeating: TransformCounts(), count: transforms.transforms.count) }
        counts[position].matched += 1
    }

    func name(ofTransform position: Int) -> String { transforms.transforms[position]?.settings.name ?? "" }

    /// Visits the transforms that selected a point, in the order of the configuration.
    func forEachCount(_ visit: (_ transform: String, TransformCounts) -> Void) {
        for (position, count) in counts.enumerated() where count.matched > 0 {
            visit(name(ofTransform: position), count)
        }
    }

    func heldBytes(for outputs: [Lines]) -> Int {
        droppedLines.count * 512 + (order?.heldBytes(for: outputs) ?? 0)
    }
}

/// What one transform has done.
public struct TransformCounts: Equatable, Sendable {
    /// Points that it selected.
    public var matched = 0
    /// Of those, the points that it dropped or left with no field.
    public var dropped = 0
    /// Tag values that its `max_tag_values` replaced.
    public var replacedValues = 0

    public init() {}

    mutating func add(_ other: TransformCounts) {
        matched += other.matched
        dropped += other.dropped
        replacedValues += other.replacedValues
    }
}
