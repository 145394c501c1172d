import WeirHPKE

extension ValueParser<PrivateKey> {
    static var bodyKey: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            let (path, contents) = try ValueParser<(String, [UInt8])>.file.read(node, substitution)
            do {
                return try KeyFile.decode(contents)
            } catch {
                throw BadValue("names \(path.quoted), which \(error); `weir keygen FILE` makes a key")
            }
        }
    }
}

extension CrossChecks {
    static func checkSealing(of tokens: [Entry<Token>], server: ServerSettings) {
        for token in tokens where token.value.isSealed {
            if server.bodyKeys.isEmpty {
                token.table.report(
                    "sealed", "sealed = true needs body_keys in [server]; `weir keygen FILE` makes a key")
            }
            if token.value.passThrough != nil {
                token.table.report(
                    "sealed",
                    "sealed = true cannot go with pass_through, since a proxy sees the secret, and could "
                        + "then read and write points with queries; use two tokens")
            }
        }
    }
}
