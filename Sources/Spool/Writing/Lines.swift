/// Finished lines that share a route. Each ends in a newline.
public struct Lines: Sendable {
    public var route: Route
    public var text: [UInt8]
    public var points: Int
    /// How many of the points a rollup rule takes.
    public var rollupPoints: Int
    public var hasUnsigned: Bool

    public init(route: Route, text: [UInt8], points: Int, rollupPoints: Int, hasUnsigned: Bool) {
        self.route = route
        self.text = text
        self.points = points
        self.rollupPoints = rollupPoints
        self.hasUnsigned = hasUnsigned
    }
}
