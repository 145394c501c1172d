import FoundationEssentials
import WeirHPKE

extension Command {
    static let keygen = Command(
        name: "keygen", summary: "Make a key for sealed bodies, and print its public half",
        operands: ["FILE"],
        details: """
            FILE gets an X25519 private key, for body_keys, and only its owner can read it. An existing file is
            never replaced. The output is the public key in base64, for the app.
            """,
        options: [.json, .config]
    ) { arguments in
        let file = arguments.operands[0]
        let key = try PrivateKey.generate()
        try createFile(file, text: KeyFile.encode(key), mode: 0o600, ifItExists: "name another file")

        let made = NewKey(publicKey: Data(key.publicKey).base64EncodedString(), id: key.identifier)
        if arguments.has(.json) { return try Console.printJSON(made) }
        Console.printError(
            "Wrote the key \(made.id) to \(file). Add it to body_keys, and give apps its public key:")
        Console.print(made.publicKey)
    }
}

private struct NewKey: Encodable {
    let publicKey: String
    let id: String
}
