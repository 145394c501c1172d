import Glibc
import WeirPlatform

// Runs the real spool, rollup and delivery through seeded faults, and checks the promises. Each seed
// makes three runs: one through faults, one of a bully beside a bystander, and one of edges and their hub.
// A day of alerts takes longer, so only the seeds that are multiples of --days-every also make one.
//
//     weir-simulation [--seeds COUNT] [--first SEED] [--days-every COUNT] [--max-failures COUNT] [--trace]

let arguments = Array(CommandLine.arguments.dropFirst())

func option(_ name: String, default fallback: UInt64) -> UInt64 {
    guard let index = arguments.firstIndex(of: name) else { return fallback }
    guard let value = arguments.dropFirst(index + 1).first.flatMap({ UInt64($0) }) else {
        print("\(name) needs a number")
        exit(2)
    }
    return value
}

let first = option("--first", default: 1)
let seeds = option("--seeds", default: 2000)
let daysEvery = max(option("--days-every", default: 150), 1)
let start = SystemTime().now
var coverage = Coverage()
var (passed, failed) = (0, 0)

/// Their bullies leave a full spool that only moving all of a main log can free, which few seeds do.
let rareSeeds: [UInt64] = arguments.contains("--first") ? [] : [4008, 29257, 32188, 36526]

for seed in Array(first..<first + seeds) + rareSeeds where failed < option("--max-failures", default: 5) {
    let world = World(seed: seed, isTracing: arguments.contains("--trace"))
    let shared = SharedGateway(seed: seed, isTracing: arguments.contains("--trace"))
    let tiers = EdgesAndHub(seed: seed, isTracing: arguments.contains("--trace"))
    var scenario = "\(world.scenario)"
    do {
        try world.run()
        scenario = "bully: \(shared.bully)"
        try shared.run()
        scenario = "edges and hub: \(tiers)"
        try tiers.run()
        if seed % daysEvery == 0 {
            scenario = "a day of alerts"
            let day = AlertDay(seed: seed, isTracing: arguments.contains("--trace"))
            try day.run()
            coverage.add(day.coverage)
        }
        passed += 1
    } catch {
        failed += 1
        print("seed \(seed) (\(scenario)): \(error)")
        print("  replay it with: weir-simulation --first \(seed) --seeds 1 --days-every \(daysEvery) --trace")
    }
    coverage.add(world.coverage)
    coverage.add(shared.coverage)
    coverage.add(tiers.coverage)
}

print("\(coverage), in \(Int((SystemTime().now - start).inSeconds)) s")
// A simulation that no longer reaches a fault would pass for the wrong reason.
if seeds >= 300, failed == 0, !coverage.unreached.isEmpty {
    print("never reached: \(coverage.unreached)")
    failed += 1
}
print("simulation: \(passed) passed, \(failed) failed")
exit(failed == 0 ? 0 : 1)
