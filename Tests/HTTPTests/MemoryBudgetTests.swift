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
