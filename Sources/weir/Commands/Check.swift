import Glibc
import WeirConfig
import WeirDelivery
import WeirIngest
import WeirPlatform

extension Command {
    static let check = Command(
        name: "check", summary: "Check the configuration, and with --connect the upstreams too",
        details: "It does not touch the spool, and writes no point, so it is safe while the gateway runs.",
        options: [.connect, .json, .config]
    ) { arguments in
        let file = arguments.configurationPath
        let configuration: Configuration
        do throws(ConfigError) {
            configuration = try Configuration.load(file: file)
            try checkCertificate(of: configuration, file: file)
            _ = try configuration.loadGeoDatabase(file: file)
        } catch {
            guard arguments.has(.json) else { throw error }
            try Console.printJSON(Findings(valid: false, problems: error.problems))
            throw CommandFailure(code: .configuration)
        }

        var findings = Findings(valid: true, warnings: configuration.warnings + hookWarnings(configuration))
        if arguments.has(.connect) {
            findings.upstreams = probeAll(configuration.upstreams)
            // One that gives no answer is reported by its probe.
            findings.warnings += configuration.passThroughUpstreams.compactMap {
                try? passThroughWarning(for: $0)
            }
        }
        if arguments.has(.json) {
            try Console.printJSON(findings)
        } else {
            for warning in findings.warnings { Console.printError("warning: \(warning)") }
            let counts = [
                Rounded.count(configuration.tokens.count, "token"),
                configuration.transforms.isEmpty
                    ? nil : Rounded.count(configuration.transforms.count, "transform"),
                Rounded.count(configuration.schemas.count, "schema"),
                Rounded.count(configuration.rollups.count, "rollup"),
                configuration.alerts.isEmpty ? nil : Rounded.count(configuration.alerts.count, "alert"),
                Rounded.count(configuration.upstreams.count, "upstream"),
            ].compactMap { $0 }
            Console.print("\(file) is valid: \(counts.joined(separator: ", ")).")
            let rows = findings.upstreams.sorted { $0.key < $1.key }.map {
                [$0, $1.ok ? "ok" : "FAILED", $1.message]
            }
            if !rows.isEmpty { Console.print(Console.table(rows)) }
        }
        if findings.upstreams.values.contains(where: { !$0.ok }) { throw CommandFailure(code: .unreachable) }
    }
}

extension Option {
    fileprivate static let connect = Option(
        name: "connect", help: "also try each upstream's address and credentials")
}

private struct Findings: Encodable {
    struct Probe: Encodable {
        let ok: Bool
        let message: String
    }

    let valid: Bool
    var problems: [ConfigError.Problem] = []
    var warnings: [String] = []
    var upstreams: [String: Probe] = [:]
}

private func checkCertificate(of configuration: Configuration, file: String) throws(ConfigError) {
    guard let tls = configuration.server.tls else { return }
    do {
        _ = try TLSContext(certificateFile: tls.certificate, keyFile: tls.key)
    } catch {
        throw ConfigError(file: file, cause: error.description)
    }
}

extension Configuration {
    /// `file` is where this configuration came from, for the error.
    func loadGeoDatabase(file: String) throws(ConfigError) -> GeoDatabase? {
        do { return try GeoDatabase.load(for: server) } catch {
            throw ConfigError(file: file, cause: error.description)
        }
    }
}

private func hookWarnings(_ configuration: Configuration) -> [String] {
    guard let program = configuration.server.errorHook.first, program.hasPrefix("/"),
        access(program, X_OK) != 0
    else { return [] }
    return ["error_hook cannot run \(program.quoted): \(Errno.current)"]
}

/// Probes in parallel, so that several unreachable upstreams cost only one timeout.
private func probeAll(_ upstreams: [Upstream]) -> [String: Findings.Probe] {
    let results = Locked<[String: Findings.Probe]>([:])
    let threads = upstreams.map { upstream in
        Thread(name: "probe") {
            let problem = upstream.probe()
            let success = upstream.api == .file ? "the folder can be written" : "answers"
            results.withLock { $0[upstream.name] = .init(ok: problem == nil, message: problem ?? success) }
        }
    }
    for thread in threads { thread.join() }
    return results.withLock { $0 }
}
