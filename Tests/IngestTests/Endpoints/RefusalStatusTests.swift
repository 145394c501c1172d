import Testing
import WeirPlatform

@testable import WeirIngest

private func at(_ seconds: Int64) -> Instant { Instant(nanoseconds: seconds * 1_000_000_000) }

@Test(arguments: [(70, 100, true), (71, 100, false), (101, 101, false), (70, 159, true), (70, 160, false)])
func `a failure is an outage for a minute, unless a write succeeded around it`(
    success: Int64, now: Int64, isOutage: Bool
) {
    var (good, refused, strangers) = (TokenCounters(), TokenCounters(), TokenCounters())
    good.lastSuccess = at(success)
    refused.lastFailure = .init(at: at(100), cause: .request(.forbidden))
    refused.add(good)
    strangers.lastFailure = .init(at: at(100), cause: .request(.unauthorized))
    let status = IngestStatus(
        configured: ["good", "refused"], accounts: ["good": good, "refused": refused],
        unauthenticated: strangers, now: at(now))
    #expect(status.failingTokens == (isOutage ? ["refused": .request(.forbidden)] : [:]))
    #expect(status.isEveryWriteUnauthorized == isOutage)
}
