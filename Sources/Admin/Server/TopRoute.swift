import WeirHTTP
import WeirIngest
import WeirPlatform

/// `GET /top`: watches the traffic for some seconds, and answers with what it counted.
public enum TopRoute {
    public static let seconds = 1...300
    /// As long as Telegraf waits between writes, by default.
    public static let defaultSeconds = 10

    /// The answer is streamed, so that the watch ends if the client leaves. It starts with a newline, which
    /// JSON ignores, and which tells the client that the watch has begun.
    static func response(to query: Parameters, gateway: any GatewayControl, time: any TimeSource)
        throws(RouteError) -> Response
    {
        guard let length = query.text("seconds").map({ Int($0) }) ?? defaultSeconds, seconds.contains(length)
        else {
            throw RouteError(
                400, "seconds must be a whole number from \(seconds.lowerBound) to \(seconds.upperBound)")
        }
        let ranking = query.text("by").flatMap(TrafficWatch.Ranking.init)
        guard ranking != nil || query.text("by") == nil else {
            throw RouteError(400, "by must be points or distinct")
        }
        var watch = gateway.watchTraffic()
        guard watch != nil else {
            throw RouteError(
                503, "two others are watching the traffic already; try again when one has finished")
        }
        let end = time.now + .seconds(length)
        var nextNewline = time.now
        return Response(
            status: 200, headers: ["Content-Type": "application/json", "X-Accel-Buffering": "no"]
        ) {
            let now = time.now
            guard now < end else {
                guard let report = watch.take()?.report(by: ranking) else { return .end }
                return (try? JSON.encode(report)).map { .bytes($0 + "\n".utf8) } ?? .failed
            }
            guard now >= nextNewline else { return .later }
            // Further newlines keep a proxy from timing the answer out.
            nextNewline = now + .seconds(10)
            return .bytes(Array("\n".utf8))
        }
    }
}
