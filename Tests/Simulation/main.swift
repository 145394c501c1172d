import Glibc
import WeirPlatform

// Runs the real spool, rollup and delivery through seeded faults, and checks the promises. Each seed
// makes three runs: one through faults, one of a bully beside a bystander, and one of edges and their hub.
// A day of alerts takes longer, so only the seeds that are multiples of --days-every also make one.
//
//     weir-simulation [--seeds COUNT] [--first SEED] [--only faults,bully,tiers,alerts] [--days-every COUNT]
//                     [--max-failures COUNT] [--trace]

let arguments = Array(CommandLine.arguments.dropFirst())

func option(_ name: String, default fallback: UInt64) -> UInt64 {
    guard let index = arguments.firstIndex(of: name) else { return fallback }
    guard let value = arguments.dropFirst(index + 1).first.flatMap({ UInt64($0) }) else {
        print("\(name) needs a number")
        exit(2)
    }
    return value
}

enum Run: String, CaseIterable { case faults, bully, tiers, alerts }

let chosen = arguments.drop { $0 != "--only" }.dropFirst().first?.split(separator: ",").map { name in
    guard let run = Run(rawValue: String(name)) else {
        print("--only takes some of \(Run.allCases.map(\.rawValue).joined(separator: ","))")
        exit(2)
    }
    return run
}
let first = option("--first", default: 1)
let seeds = option("--seeds", default: 2000)
let daysEvery = max(option("--days-every", default: 150), 1)
let isTracing = arguments.contains("--trace")
let start = SystemTime().now
var coverage = Coverage()
var (passed, failed) = (0, 0)

/// Their bullies leave a full spool that only moves to side logs can free, which few seeds do.
let rareSeeds: [UInt64] = arguments.contains("--first") ? [] : [4008, 29257, 32188, 36526, 57933, 66769]

for seed in Array(first..<first + seeds) + rareSeeds where failed < option("--max-failures", default: 5) {
    var (current, scenario) = (Run.faults, "")
    do {
        for run in chosen ?? Run.allCases where run != .alerts || seed % daysEvery == 0 {
            let simulation: any Simulation =
                switch run {
                case .faults: World(seed: seed, isTracing: isTracing)
                case .bully: SharedGateway(seed: seed, isTracing: isTracing)
                case .tiers: EdgesAndHub(seed: seed, isTracing: isTracing)
                case .alerts: AlertDay(seed: seed, isTracing: isTracing)
                }
            (current, scenario) = (run, simulation.description)
            try simulation.run()
            coverage.add(simulation.coverage)
        }
        passed += 1
    } catch {
        failed += 1
        print("seed \(seed) (\(current): \(scenario)): \(error)")
        print(
            "  replay it with: weir-simulation --first \(seed) --seeds 1 --only \(current) --days-every 1 --trace"
        )
    }
}

print("\(coverage), in \(Int((SystemTime().now - start).inSeconds)) s")
// A simulation that no longer reaches a fault would pass for the wrong reason.
if seeds >= 300, chosen == nil, failed == 0, !coverage.unreached.isEmpty {
    print("never reached: \(coverage.unreached)")
    failed += 1
}
print("simulation: \(passed) passed, \(failed) failed")
exit(failed == 0 ? 0 : 1)
