import WeirHPKE
import WeirHTTP
import WeirLineProtocol

/// What the head of a sealed write says about its body: which key opens it, and what it is bound to.
struct Envelope {
    private static let info = Array("weir/1".utf8)

    let keyIdentifier: String
    let opener: Opener
    /// The `Content-Encoding` of the body once it is opened.
    let innerEncoding: ArraySlice<UInt8>?

    /// Nil for a write that is not sealed.
    init?(_ head: RequestHead, to target: WriteTarget, in configuration: LoopConfiguration)
        throws(RequestError)
    {
        // The first test keeps the usual write from splitting its header.
        guard head["content-encoding"]?.suffix(4).equalsIgnoringCase("hpke") == true,
            let encodings = head["content-encoding"]?.listItems, encodings.last?.count == 4
        else { return nil }
        guard encodings.count <= 2 else { throw .unknownEncoding }
        innerEncoding = encodings.dropLast().first

        guard let named = head["weir-key"] else { throw .noBodyKey }
        keyIdentifier = named.text.lowercased()
        guard let key = configuration.bodyKeys[keyIdentifier] else { throw .unknownBodyKey }

        let bound = [
            configuration.secret(of: head), Self.bucketAsSent(in: head.query, to: target),
            head.query["precision"], head["sent-at"], head["idempotency-key"],
        ]
        let associatedData = bound.flatMap { Array($0 ?? []) + [UInt8(ascii: "\n")] }
        opener = Opener(key: key, info: Self.info, associatedData: associatedData)
    }

    /// The endpoint is asked, so that what is bound is always what chose the bucket: `db/rp` on a 1.x route.
    private static func bucketAsSent(in query: Parameters, to target: WriteTarget) -> ArraySlice<UInt8>? {
        var token = target.token.settings
        token.defaultBucket = nil
        guard let name = try? target.endpoint.bucketName(in: query, for: token) else { return nil }
        guard query["rp"]?.equals("autogen") == true,
            let database = Bucket(validating: name)?.databaseIfExplicitAutogen
        else { return name }
        return Array("\(database.name)/autogen".utf8)[...]
    }
}

// A proxy reads the answers too, so one to a sealed write gives only counts, line numbers and causes.

extension RejectedLine {
    var withoutContent: RejectedLine {
        let message = "refused as \(cause.label); the write is sealed, so only `weir tap` shows more"
        return RejectedLine(line: line, cause: cause, message: message, excerpt: "")
    }
}

extension RequestError {
    /// Of the errors that fail a whole write, only a decoder's can quote the body.
    var withoutContent: RequestError {
        guard cause == .malformed else { return self }
        return RequestError(
            status, cause, "the body is malformed; the write is sealed, so only `weir tap` shows more")
    }
}
