import WeirConfig
import WeirHTTP
import WeirLineProtocol

/// A call that a client makes before it writes, to find or to create its bucket.
protocol StartUpCall: Sendable {
    var errorFormat: InfluxAPI { get }

    func plan(form: Parameters, token: Token, used: UsedBuckets) throws(RequestError) -> StartUpPlan
}

enum StartUpPlan {
    case answer(Response)
    /// The answer depends on the catalog, and on the retention policies of these databases.
    case lookUp(policiesOf: [Bucket], then: @Sendable (KnownBuckets) -> Response)
}

/// Reads a start-up call's small body, and answers it, through the catalog if need be.
final class StartUpExchange: Exchange {
    /// Some of a token's request memory, held for as long as this exists.
    private final class Memory: Sendable {
        let budget: MemoryBudget
        private let reservation: Reservation

        init(bytes: Int, from budget: MemoryBudget) throws(RequestError) {
            var reservation = Reservation(from: budget)
            guard reservation.grow(to: bytes) else { throw .outOfMemory }
            self.budget = budget
            self.reservation = reservation
        }
    }

    private static let formLimit = SizeLimit(bytes: 16 << 10, name: "what /query takes")

    let owner: Owner?
    private let call: any StartUpCall
    private let token: Token
    private let configuration: Configuration
    private let catalog: BucketCatalog
    private let style: ResponseStyle
    private let memory: Memory
    private var form: [UInt8] = []

    init(
        _ call: any StartUpCall, by token: TokenContext, in configuration: Configuration,
        catalog: BucketCatalog,
        style: ResponseStyle
    ) throws(RequestError) {
        memory = try Memory(bytes: Self.formLimit.bytes, from: token.account.memory)
        owner = Owner(token.account)
        (self.call, self.token, self.configuration) = (call, token.settings, configuration)
        (self.catalog, self.style) = (catalog, style)
    }

    func receive(_ piece: Span<UInt8>) -> Response? {
        guard form.count + piece.count <= Self.formLimit.bytes else {
            return style.response(for: Self.formLimit.error)
        }
        form.append(piece)
        return nil
    }

    func fail(_ failure: RequestFailure) -> Response { style.response(for: RequestError(failure)) }

    func finish(_ responder: Responder) {
        do {
            switch try call.plan(form: Parameters(form[...]), token: token, used: catalog.used) {
            case .answer(let response):
                responder.respond(style.finished(response))
            case .lookUp(let databases, let response):
                let (format, memory) = (call.errorFormat, memory)
                let (origin, policy) = (style.allowedOrigin, style.policy)
                let lookup = BucketCatalog.Lookup(
                    token: token, configuration: configuration, databases: databases
                ) {
                    let style = ResponseStyle(errorFormat: format, allowedOrigin: origin, policy: policy)
                    responder.respond(Self.charged(response($0), to: memory.budget, in: style))
                }
                catalog.find(lookup)
            }
        } catch {
            responder.respond(style.response(for: error))
        }
    }

    /// A list can be far longer than its request, so the token pays for it until its client has read it.
    private static func charged(_ list: consuming Response, to budget: MemoryBudget, in style: ResponseStyle)
        -> Response
    {
        do {
            list.streamBodyIfLong(keepingAlive: try Memory(bytes: list.body.count, from: budget))
            return style.finished(list)
        } catch {
            return style.response(for: error)
        }
    }
}
