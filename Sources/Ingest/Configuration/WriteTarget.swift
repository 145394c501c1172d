import WeirConfig
import WeirRouting

/// Who writes, where to and with what parameters, under one routing table.
final class WriteTarget {
    let routing: LoopRouting
    let writer: Writer
    let routes: BucketRoutes
    let parameters: WriteParameters

    init(routing: LoopRouting, writer: Writer, routes: BucketRoutes, parameters: WriteParameters) {
        (self.routing, self.writer, self.routes, self.parameters) = (routing, writer, routes, parameters)
    }

    /// The same write under a table that a reload has brought since.
    func moved(to routing: LoopRouting) throws(RequestRefusal) -> WriteTarget {
        guard let writer = routing.writer(named: writer.token.name) else { throw .unknownSecret }
        let routes = try writer.routes(toBucketNamed: Array(routes.bucket.name.utf8)[...])
        return WriteTarget(routing: routing, writer: writer, routes: routes, parameters: parameters)
    }
}
