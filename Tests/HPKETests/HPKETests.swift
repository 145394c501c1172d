import Testing

@testable import WeirHPKE

/// RFC 9180, appendix A.2.1.
private enum Vector {
    static let info = bytes("4f6465206f6e2061204772656369616e2055726e")
    static let ephemeral = bytes("f4ec9b33b792c372c1d2c2063507b684ef925b8c75a42dbcbf57d63ccd381600")
    static let recipient = bytes("8057991eef8f1f1af18f4a9491d16a1ce333f695d4db8e38da75975c4478e0fb")
    static let recipientPublic = bytes("4310ee97d88cc1f088a5576c77ab0cf5c3ac797f3d95139c6c84b5429c59662a")
    static let enc = bytes("1afa08d3dec047a643885163f1180476fa7ddb54c6a8029ea33f95796bf2ac4a")
    static let key = bytes("ad2744de8e17f4ebba575b3f5f5a8fa1f69c2a07f6e7500bc60ca6e3e3ec1c91")
    static let plaintext = bytes("4265617574792069732074727574682c20747275746820626561757479")
    static let encryptions: [(associatedData: String, nonce: String, ciphertext: String)] = [
        (
            "436f756e742d30", "5c4d98150661b848853b547f",
            "1c5250d8034ec2b784ba2cfd69dbdb8af406cfe3ff938e131f0def8c8b60b4db21993c62ce81883d2dd1b51a28"
        ),
        (
            "436f756e742d31", "5c4d98150661b848853b547e",
            "6b53c051e4199c518de79594e1c4ab18b96f081549d45ce015be002090bb119e85285337cc95ba5f59992dc98c"
        ),
        (
            "436f756e742d32", "5c4d98150661b848853b547d",
            "71146bd6795ccc9c49ce25dda112a48f202ad220559502cef1f34271e0cb4b02b4f10ecac6f48c32f878fae86b"
        ),
        (
            "436f756e742d34", "5c4d98150661b848853b547b",
            "63357a2aa291f5a4e5f27db6baa2af8cf77427c7c1a909e0b37214dd47db122bb153495ff0b02e9e54a50dbe16"
        ),
        (
            "436f756e742d323535", "5c4d98150661b848853b5480",
            "18ab939d63ddec9f6ac2b60d61d36a7375d2070c9b683861110757062c52b8880a5f6b3936da9cd6c23ef2a95c"
        ),
        (
            "436f756e742d323536", "5c4d98150661b848853b557f",
            "7a4a13e9ef23978e2c520fd4d2e757514ae160cd0cd05e556ef692370ca53076214c0c40d4c728d6ed9e727a5b"
        ),
    ]
    static let associatedData = bytes(encryptions[0].associatedData)
    static let message = enc + bytes(encryptions[0].ciphertext)
}

private func bytes(_ hex: String) -> [UInt8] {
    let digits = hex.compactMap(\.hexDigitValue)
    return stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
}

private func open(
    _ message: [UInt8], info: [UInt8] = Vector.info, associatedData: [UInt8] = Vector.associatedData,
    sliceBytes: Int = .max
) throws -> [UInt8] {
    var message = message
    var opener = Opener(
        key: try PrivateKey(raw: Vector.recipient), info: info, associatedData: associatedData)
    while try !opener.openSlice(of: &message, sliceBytes: sliceBytes) {}
    return message
}

@Test func `sealing gives the RFC's message`() throws {
    #expect(try PrivateKey(raw: Vector.recipient).publicKey == Vector.recipientPublic)
    let message = try HPKE.seal(
        Vector.plaintext, to: Vector.recipientPublic, info: Vector.info,
        associatedData: Vector.associatedData,
        ephemeral: PrivateKey(raw: Vector.ephemeral))
    #expect(message == Vector.message)
}

@Test(arguments: [1, 7, 29, Int.max])
func `the RFC's message opens in slices of any size`(sliceBytes: Int) throws {
    #expect(try open(Vector.message, sliceBytes: sliceBytes) == Vector.plaintext)
}

@Test func `the key schedule and the cipher give each of the RFC's encryptions`() throws {
    let schedule = try KeySchedule(
        agreed: PrivateKey(raw: Vector.recipient).agree(with: Vector.enc), enc: Vector.enc,
        recipient: Vector.recipientPublic, info: Vector.info)
    #expect(schedule.key == Vector.key && schedule.nonce == bytes(Vector.encryptions[0].nonce))
    for (associatedData, nonce, ciphertext) in Vector.encryptions {
        let cipher = try Cipher(.encrypt, key: schedule.key, nonce: bytes(nonce), bytes(associatedData))
        var text = Vector.plaintext
        try cipher.transform(&text, in: text.indices)
        #expect(try text + cipher.tag() == bytes(ciphertext))
    }
}

@Test func `a message that is changed or cut anywhere does not open`() {
    for index in Vector.message.indices {
        var changed = Vector.message
        changed[index] ^= 0x80
        #expect(throws: HPKE.Failure.self) { try open(changed) }
        #expect(throws: HPKE.Failure.self) { try open(Array(Vector.message[..<index])) }
    }
    #expect(throws: HPKE.Failure.self) { try open(Vector.message, info: []) }
    #expect(throws: HPKE.Failure.self) { try open(Vector.message, associatedData: []) }
}

@Test(arguments: [0, 1, 64, 100_000])
func `each sealing is new, and opens`(count: Int) throws {
    let plaintext = (0..<count).map { UInt8(truncatingIfNeeded: $0) }
    let messages = try (0..<2).map { _ in
        try HPKE.seal(plaintext, to: Vector.recipientPublic, info: [], associatedData: [])
    }
    #expect(messages[0] != messages[1] && messages[0].count == count + HPKE.overheadBytes)
    #expect(try open(messages[0], info: [], associatedData: [], sliceBytes: 1000) == plaintext)
}

@Test(arguments: [[UInt8](repeating: 0, count: 32), [1] + [UInt8](repeating: 0, count: 31), [9], []])
func `a public key of low order or of the wrong size is refused`(publicKey: [UInt8]) {
    #expect(throws: HPKE.Failure.self) { try PrivateKey.generate().agree(with: publicKey) }
}

@Test func `a key file gives the same key however it was saved`() throws {
    let key = try PrivateKey.generate()
    let text = try KeyFile.encode(key)
    let saved = [
        text, String(text.dropLast()), "\u{FEFF}" + text, "The key for 2026\n\n" + text + "\n\n", "  " + text,
    ]
    for ending in ["\n", "\r\n", "\r", "\r\r\n", " \n", "\n\t", "\n\n"] {
        for file in saved {
            #expect(try KeyFile.decode(Array(file.replacing("\n", with: ending).utf8)) == key)
        }
    }
}
