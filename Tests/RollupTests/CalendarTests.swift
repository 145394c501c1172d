import FoundationEssentials
import Testing
import WeirConfig
import WeirPlatform

@testable import WeirRollup

private func grid(_ window: String, _ zone: String) throws -> WindowGrid {
    let zone = try #require(Zone(named: zone))
    return .calendar(try #require(CalendarWindow(window, in: zone)))
}

private func nanoseconds(_ time: String) throws -> Int64 {
    Int64(try Date(time + ":00Z", strategy: .iso8601).timeIntervalSince1970) * 1_000_000_000
}

@Test(arguments: [
    ("1d", "Europe/Berlin", "2024-03-30T23:00", 23.0), ("1d", "Europe/Berlin", "2024-10-26T22:00", 25),
    ("1d", "Europe/Berlin", "2060-03-27T23:00", 23), ("1d", "Asia/Kolkata", "2024-01-01T18:30", 24),
    ("1d", "Asia/Kathmandu", "2024-01-01T18:15", 24), ("1d", "Australia/Lord_Howe", "2024-04-06T13:00", 24.5),
    // Midnight is skipped, comes twice, and is followed by an hour of the day before.
    ("1d", "America/Havana", "2024-03-10T05:00", 23), ("1d", "America/Havana", "2024-11-03T04:00", 25),
    ("1d", "America/St_Johns", "2010-11-07T02:30", 25),
    // The day after one that was left out.
    ("1d", "Pacific/Apia", "2011-12-30T10:00", 24),
    ("1w", "UTC", "1969-12-29T00:00", 168), ("1w", "America/New_York", "2024-03-04T05:00", 167),
    ("1mo", "UTC", "2024-02-01T00:00", 696), ("1mo", "UTC", "1900-02-01T00:00", 672),
    ("1mo", "Europe/Berlin", "2024-09-30T22:00", 745), ("3mo", "Asia/Tokyo", "2023-03-31T15:00", 2184),
])
func `a calendar window runs from midnight to midnight`(
    window: String, zone: String, start: String, hours: Double
)
    throws
{
    let (grid, start) = try (grid(window, zone), nanoseconds(start))
    let range = start..<start + Int64(hours * 3600) * 1_000_000_000
    let number = grid.number(of: start)
    #expect(grid.range(of: number) == range)
    let inside = stride(from: start, to: range.upperBound, by: 900_000_000_000) + [range.upperBound - 1]
    #expect(inside.allSatisfy { grid.number(of: $0) == number })
    #expect(grid.number(of: start - 1) < number && grid.number(of: range.upperBound) == number + 1)
}

@Test(arguments: ["1d", "3650d", "2w", "1mo", "120mo"], ["Pacific/Kiritimati", "America/Santiago"])
func `every timestamp lies in its window`(window: String, zone: String) throws {
    let grid = try grid(window, zone)
    var random = SeededRandom(seed: 1)
    let limits = Int64.min + 2...Int64.max - 1
    for time in [limits.lowerBound, limits.upperBound]
        + (0..<500).map({ _ in .random(in: limits, using: &random) })
    {
        #expect(grid.range(of: grid.number(of: time)).contains(time))
    }
}

@Test func `an update of tzdata leaves a stored window its bounds`() throws {
    func daily(offset: Int64) -> RollupRule {
        let zone = Zone(name: "Somewhere", periods: [.init(start: 0, offset: offset)])
        return .minutely([.count]) { $0.calendar = zone.flatMap { CalendarWindow("1d", in: $0) } }
    }
    let rig = try Rig([daily(offset: 0)])
    rig.write("t v=1", at: 0)
    try rig.configure([daily(offset: 3600)])
    rig.write("t v=1", at: 1)
    rig.run(seconds: 3 * 86_400)
    #expect(try rig.rows.map { "\($0.time) \($0.fields)" } == [#"\#(Rig.at(-8 * 3600)) ["v_count": "2i"]"#])
    #expect(rig.engine.status.liveWindows == 0 && rig.engine.status.stateLosses == 0)
}
