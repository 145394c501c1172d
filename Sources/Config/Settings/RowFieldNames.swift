/// What follows a field's name in a row: `_p99_9` for the stat `p99.9`. A dot is `_` and a minus `m`.
public func rowFieldSuffix(_ stat: String) -> String {
    String(("_" + stat).map { $0 == "." ? "_" : $0 == "-" ? "m" : $0 })
}

/// The name of the stat that counts the values up to a histogram's bound: `le_0.5`.
public func histogramStatName(_ bound: Double) -> String { "le_" + bound.plainDecimal }

extension RollupRule {
    /// The stat's name in a supplement. Among kept names, `x_count` and `x_sum` may be fields of the user's own.
    public func supplementName(of stat: Stat) -> String {
        keepNames.isEmpty || stats.contains(stat) ? stat.name : "weir_\(stat.name)"
    }
}
