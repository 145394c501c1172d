import WeirSpool

/// What a flush cycle does besides merging the memtable into the stored windows.
struct FlushPlan {
    /// Writes no row and forgets no window merely because its time has come.
    static var commitOnly: FlushPlan { FlushPlan(write: .nothing, forget: .nothing) }

    /// Which changed rows to write, by their due times.
    var write: Cutoff
    /// Which windows to forget, by their expiry times.
    var forget: Cutoff
    /// Rules to put in force.
    var newRules: (generation: RuleGeneration, plans: RulePlans)?
    /// A token to move from the main lane to one of its own.
    var heavyToken: String?
}
