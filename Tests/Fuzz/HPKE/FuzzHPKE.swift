@testable import WeirHPKE

private let key = try? PrivateKey(raw: Array(1...32))
private let info = Array("weir/1".utf8)

private func open(_ message: [UInt8], with key: PrivateKey, bound: [UInt8], sliceBytes: Int) -> [UInt8]? {
    var (message, opener) = (message, Opener(key: key, info: info, associatedData: bound))
    do {
        while try !opener.openSlice(of: &message, sliceBytes: sliceBytes) {}
        return message
    } catch {
        return nil
    }
}

/// The input is tried as a key file, as a sealed body, and as a plaintext. A fuzzer cannot forge a tag, so
/// only the last reaches the end of the opener.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzHPKE(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    guard let key else { preconditionFailure("OpenSSL has no X25519") }
    let input = Array(UnsafeBufferPointer(start: data, count: count))
    let choice = input.prefix(3).reduce(0) { $0 << 8 | Int($1) }
    let (bound, sliceBytes) = (Array(input.suffix(choice % 40)), 1 + choice % 300)

    _ = try? KeyFile.decode(input)
    precondition(open(input, with: key, bound: bound, sliceBytes: sliceBytes) == nil)

    guard var message = try? HPKE.seal(input, to: key.publicKey, info: info, associatedData: bound) else {
        preconditionFailure("sealing failed")
    }
    precondition(open(message, with: key, bound: bound, sliceBytes: sliceBytes) == input)
    message[choice / 8 % message.count] ^= 1 << (choice % 8)
    precondition(open(message, with: key, bound: bound, sliceBytes: sliceBytes) == nil)
    return 0
}
