import Foundation
import Testing
import WeirSealing

@testable import WeirClient

struct SealingTests {
    let rig = Rig()

    @available(macOS 14, *)
    @Test(arguments: [
        ("", "44 characters"), ("-----BEGIN PRIVATE KEY-----", "44 characters"),
        (Data(count: 44).base64EncodedString(), "44 characters"),
        (Data(count: 32).base64EncodedString(), "not a usable"),
    ])
    func `a wrong public key is refused at once`(text: String, cause: String) {
        let error = #expect(throws: WeirClient.SetupError.self) { try WeirClient.Sealing(publicKey: text) }
        #expect(error?.description.contains(cause) == true)
    }

    @Test func `a batch that cannot be sealed is kept, and is not sent unsealed`() async throws {
        let weir = try rig.client {
            $0.sealing = .init(keyIdentifier: "") { _, _, _ in throw CancellationError() }
        }
        weir.record(0..<2)
        #expect(await !weir.flush())
        #expect(rig.uploads.isEmpty && rig.files.count == 1)
        // On a slow machine the client may have tried again by now.
        #expect(Set(rig.diagnostics.map(\.kind)) == [.sendFailed] && rig.diagnostics.first?.points == 2)
    }
}
