import Testing
import WeirHTTP

struct MemoryBudgetTests {
    @Test func `a share is held to its own limit and to the whole's`() {
        let whole = MemoryBudget(limit: 100)
        var first = Reservation(from: MemoryBudget(limit: 60, within: whole))
        var second = Reservation(from: MemoryBudget(limit: 60, within: whole))
        let granted = [first.grow(to: 61), first.grow(to: 60), second.grow(to: 41), second.grow(to: 40)]
        #expect(granted == [false, true, false, true])
        let used = [whole.used, first.budget.used, second.budget.used]
        #expect(used == [100, 60, 40])
    }

    @Test func `no other share can use up a guaranteed one`() {
        let whole = MemoryBudget(limit: 100, reserve: 20)
        let shares = (0..<2).map { _ in MemoryBudget(limit: 100, within: whole) }
        for share in shares { share.guaranteeShare(among: 2) }
        var greedy = Reservation(from: shares[0])
        var modest = Reservation(from: shares[1])
        let granted = [greedy.grow(to: 81), greedy.grow(to: 80), modest.grow(to: 11), modest.grow(to: 10)]
        #expect(granted == [false, true, false, true])
    }

    @Test func `bytes go back when a reservation shrinks or goes`() {
        let whole = MemoryBudget(limit: 100)
        var reservation = Reservation(from: MemoryBudget(limit: 50, within: whole))
        _ = reservation.grow(to: 50)
        reservation.shrink(to: 20)
        #expect(whole.used == 20)
        _ = consume reservation
        #expect(whole.used == 0)
    }
}
