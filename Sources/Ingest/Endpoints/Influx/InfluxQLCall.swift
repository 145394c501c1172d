import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// `/query`, for the statements that clients send before they write.
struct InfluxQLCall: StartUpCall {
    /// Each may be answered with thousands of names.
    private static let maxShowStatements = 8
    private static let clausesWarning =
        "weir did not apply the clauses of CREATE DATABASE; give the token pass_through, "
        + "or set retention on the upstream"

    let errorFormat = InfluxAPI.v1
    private let queryInURL: String?
    private let database: Bucket?
    private let logger: Logger

    init(_ head: RequestHead, logger: Logger) {
        queryInURL = head.query["q"]?.text
        database = head.query["db"].map { Bucket($0.text) }
        self.logger = logger
    }

    func plan(form: Parameters, token: Token, used: UsedBuckets) throws(RequestError) -> StartUpPlan {
        let query = form["q"]?.text ?? queryInURL ?? ""
        guard var statements = InfluxQLStatement.all(in: query) else { throw .unsupportedQuery }
        guard !statements.isEmpty else { throw .badParameter(#"missing required parameter "q""#) }

        let database = form["db"].map { Bucket($0.text) } ?? database
        var shows = 0
        var databases: [Bucket] = []
        for (index, statement) in statements.enumerated() {
            switch statement {
            case .createDatabase(let name, let hasClauses):
                if name.isValidName, token.mayWrite(to: name) { used.noteCreated(name, by: token.name) }
                if hasClauses { logger.warn(Self.clausesWarning, ["token": token.name]) }
            case .showDatabases:
                shows += 1
            case .showRetentionPolicies(let named):
                shows += 1
                let name = (named ?? database).flatMap { $0.name.isEmpty ? nil : $0 }
                statements[index] = .showRetentionPolicies(name)
                if let name, name.isValidName { databases.append(name) }
            }
        }
        guard shows <= Self.maxShowStatements else {
            throw .badParameter("a query may have at most \(Self.maxShowStatements) SHOW statements")
        }
        guard shows > 0 else { return .answer(Self.response(to: statements, known: nil)) }
        return .lookUp(policiesOf: databases) { [statements] in Self.response(to: statements, known: $0) }
    }

    private static func response(to statements: [InfluxQLStatement], known: KnownBuckets?) -> Response {
        var answers: [InfluxQLStatement: String] = [:]
        let results = statements.enumerated().map { index, statement in
            let answer = answers[statement] ?? members(for: statement, known: known)
            answers[statement] = answer
            return #"{"statement_id":\#(index)\#(answer)}"#
        }
        return .influx(status: 200, json: Array(#"{"results":[\#(results.joined(separator: ","))]}"#.utf8))
    }

    /// What follows `statement_id` in a statement's result.
    private static func members(for statement: InfluxQLStatement, known: KnownBuckets?) -> String {
        switch statement {
        case .createDatabase(_, hasClauses: false):
            return ""
        case .createDatabase(_, hasClauses: true):
            return #","messages":[{"level":"warning","text":\#(JSON.quoted(clausesWarning))}]"#
        case .showDatabases:
            let rows = (known?.databases ?? []).map { "[\(JSON.quoted($0.name))]" }
            return series(#""name":"databases","columns":["name"]"#, rows: rows)
        case .showRetentionPolicies(nil):
            return #","error":"database name required""#
        case .showRetentionPolicies(let database?):
            guard let policies = known?.policies(of: database) else {
                return #","error":\#(JSON.quoted("database not found: \(database)"))"#
            }
            let rows = policies.map { policy in
                let texts = [policy.name, policy.duration, policy.shardGroupDuration].map(JSON.quoted)
                return "[\(texts.joined(separator: ",")),1,\(policy.isDefault)]"
            }
            return series(
                #""columns":["name","duration","shardGroupDuration","replicaN","default"]"#, rows: rows)
        }
    }

    private static func series(_ heading: String, rows: [String]) -> String {
        #","series":[{\#(heading),"values":[\#(rows.joined(separator: ","))]}]"#
    }
}
