import WeirConfig
import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// What `weir check --connect` finds out about an upstream.
public struct ProbeResult: Equatable, Sendable {
    public var isReady: Bool
    public var message: String
}

/// Asks an upstream something harmless that needs its address, certificate and credentials to be right.
public func probe(_ upstream: Upstream) -> ProbeResult {
    let path: String
    switch upstream.api {
    case .file: return probeFolder(upstream.url)
    case .v1: path = "/query?q=SHOW%20DATABASES"
    case .v2: path = "/api/v2/buckets?limit=1"
    case .v3: path = "/ping"
    }
    let result = Result { () throws(NoReply) in try HTTPClient().send(upstream.get(path)) }
    // A token that may only write is known to the upstream, and that is enough.
    if case .success(let reply) = result, reply.status == 403, !reply.isWebPage {
        return ProbeResult(isReady: true, message: "answers, and knows the credentials")
    }
    guard let complaint = Verdict(result).complaint else {
        return ProbeResult(isReady: true, message: "answers")
    }
    return ProbeResult(isReady: false, message: upstream.presentable(complaint))
}

private func probeFolder(_ folder: String) -> ProbeResult {
    let disk = SystemDisk()
    do {
        try disk.makeFolder(folder)
        _ = try disk.open("\(folder)/.probe", .replace)
        try disk.remove("\(folder)/.probe")
        return ProbeResult(isReady: true, message: "the folder can be written")
    } catch {
        return ProbeResult(isReady: false, message: error.description)
    }
}
