"""Shows that the simulation can fail: breaks weir in one way at a time, in a copy, and runs it.

usage: run.py [NUMBER...]    (default: every mutant; each costs an incremental build)
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
COPY = ROOT / ".build" / "mutants"
SEEDS = 2000


@dataclass(frozen=True)
class Mutant:
    fault: str
    file: str
    right: str
    wrong: str


MUTANTS = [
    Mutant(
        "no sync before the 204",
        "Spool/Log/Log.swift",
        "try file.sync() if extended == nil",
        'if !folder.hasSuffix("points") { try file.sync() }\nif extended == nil',
    ),
    Mutant(
        "a reader sees unsynced records",
        "Spool/Log/Log.swift",
        "try file.sync() if extended == nil",
        """let synced = state.withLock { $0.synced }
        state.withLock {
            $0.synced = draft.tip
            $0.recent.add(draft.records, keeping: tuning.cacheBytes)
        }
        defer { state.withLock { ($0.synced, $0.recent) = (synced, RecentRecords()) } }
        try file.sync()
        if extended == nil""",
    ),
    Mutant(
        "counters saved apart from cursors",
        "Delivery/Queue/UpstreamSender.swift",
        "dispatcher.finish(requestID, with: verdict)",
        """dispatcher.finish(requestID, with: verdict)
        var progress = spool.progress
        progress.delivered = backlog.counters.delivered
        spool.record(progress)""",
    ),
    Mutant(
        "a segment freed before its checkpoint is durable",
        "Spool/Checkpoint/Checkpointer.swift",
        "try files.save(checkpoint)",
        "let needed = checkpoint.oldestNeeded(in: .points)\n"
        "try logs.points.release(before: needed, includingLast: true)\n"
        "try files.save(checkpoint)",
    ),
    Mutant(
        "a reused segment's old records read as new",
        "Spool/Log/Record.swift",
        "guard hash64(bytes.span.extracting(body), seed: UInt64(position.offset)) == checksum else",
        "guard (0...position.offset).reversed().contains(where: {\n"
        "hash64(bytes.span.extracting(body), seed: UInt64($0)) == checksum }) else",
    ),
    Mutant(
        "new lines passing held ones",
        "Delivery/Queue/Dispatcher.swift",
        "if backlog.sideLogs.holdsLines(of: queue) {",
        "if backlog.sideLogs.holdsLines(of: queue), queue.backlog.isEmpty || queue.isHeld {",
    ),
    Mutant(
        "a key stored apart from its points",
        "Spool/Keys/KeyStore.swift",
        "walker = LogWalker(points, from: uncopiedFrom)",
        "walker = LogWalker(points, from: points.tip.end)",
    ),
    Mutant(
        "rows written before their state commits",
        "Rollup/Engine/RollupEngine.swift",
        "case .uncommitted(let session, let lane):",
        "case .uncommitted(let session, let lane):\n"
        "if let wake = try appendPendingRows(in: session) { return wake }",
    ),
    Mutant(
        "a changed window forgotten unwritten",
        "Rollup/Windows/WindowPass.swift",
        "(isForgetting, cutoff) = (true, .everything)",
        "(isForgetting, cutoff) = (true, .dueBy(now))",
    ),
    Mutant(
        "the supplement counter not stored",
        "Rollup/Windows/PendingRows.swift",
        "private func supplementOffset(in range: Range<Int64>) -> Int64 {",
        """private var unstored: Int64 = 0
        private mutating func supplementOffset(in range: Range<Int64>) -> Int64 {
            unstored += 1
            return unstored
        }
        private func storedOffset(in range: Range<Int64>) -> Int64 {""",
    ),
    Mutant(
        "an edited rule that loses its windows",
        "Rollup/Rules/RulePlans.swift",
        "return RulePlans(next.all, superseded: kept)",
        "return RulePlans(next.all, superseded: Array(kept.prefix(0)))",
    ),
    Mutant(
        "an edited rule that gathers too little for its older windows",
        "Rollup/Rules/RulePlan.swift",
        "{ $0.union($1.ownNeeds) }",
        "{ $0.union($1.ownNeeds.subtracting(.sketch)) }",
    ),
    Mutant(
        "no sync in preallocated space",
        "Spool/Log/Log.swift",
        "try file.sync() if extended == nil",
        "if try file.size() < max(segment.fileBytes + draft.size, 1 << 20) { try file.sync() }\n"
        "if extended == nil",
    ),
    Mutant(
        "no share of the spool",
        "Spool/Space/SpacePolicy.swift",
        "limits.writableBytes / tokenCount",
        "Int.max",
    ),
    Mutant(
        "no share of request slots",
        "Delivery/Queue/Scheduler.swift",
        "if let turns = tokens[queue.share.token] { return turns }",
        "if let turns = tokens.values.first { return turns }",
    ),
    Mutant(
        "no share of the rollup's state",
        "Rollup/Windows/UsageTable.swift",
        "var largestToken: String? { tokens.max {",
        "var largestToken: String? { tokens.min {",
    ),
    Mutant(
        "no share of dead-letter space",
        "Delivery/DeadLetters/DeadLetterStore.swift",
        "stored.logs.filter({ $0.token == token }).max(by: { $0.bytes < $1.bytes })",
        "stored.logs.first(where: { _ in token != nil })",
    ),
    Mutant(
        "a previous sample lost between windows",
        "Rollup/Samples/SampleMerge.swift",
        "found[wanted[index]] = column?.latest.samples.last",
        "found[wanted[index]] = column?.latest.previous",
    ),
    Mutant(
        "the next window left uncorrected",
        "Rollup/Samples/SampleMerge.swift",
        "if !edit.stats.isZero {",
        "if !edit.stats.isZero, last.time > window.scope.range.lowerBound {",
    ),
    Mutant(
        "a duplicate counted twice",
        "Rollup/Samples/ColumnEdit.swift",
        "if known != nil { next += 1 }",
        "if known != nil { next += 1 }\nif known == sample, listsAdded { added.append(sample) }",
    ),
    Mutant(
        "a hub's position stored apart from its points",
        "Spool/Log/Record.swift",
        "writer.list(receipts) {",
        "writer.list(totals.isEmpty ? receipts : []) {",
    ),
    Mutant(
        "a resend stored beside its original",
        "Spool/Writing/WriteGroup.swift",
        "|| gate.isKnown(receipt)",
        "",
    ),
    Mutant(
        "line ids that a restart uses again",
        "Spool/Senders/LineNumbering.swift",
        "SeededRandom(seed: seed)",
        "SeededRandom(seed: 0)",
    ),
    Mutant(
        "alerts announced before they are saved",
        "Alerts/Engine/AlertEngine.swift",
        "if hasUnsavedMessages || (",
        "if (",
    ),
    Mutant(
        "the alerts' state is not synced",
        "Alerts/Engine/AlertStore.swift",
        "try file.sync()",
        "",
    ),
    Mutant(
        "a stopped weir counts as silence",
        "Alerts/Engine/AlertEngine.swift",
        "outage = lastStep..<now",
        "outage = nil",
    ),
]


def mutate(mutant: Mutant) -> str:
    """The file with its fault. White space is ignored, so that reformatting breaks no mutant."""
    source = (ROOT / "Sources" / mutant.file).read_text()
    pattern = r"\s+".join(map(re.escape, mutant.right.split()))
    mutated, count = re.subn(pattern, lambda _: mutant.wrong, source)
    if count != 1:
        sys.exit(f"{mutant.file} has {count} places for the mutant: {mutant.fault}")
    return mutated


def update_copy(mutant: Mutant) -> None:
    """Writes only the files that differ, so that the build redoes only what depends on them."""
    sources = [path for name in ("Sources", "Tests") for path in (ROOT / name).rglob("*")]
    wanted = {
        COPY / path.relative_to(ROOT): path.read_bytes()
        for path in [ROOT / "Package.swift", *sources]
        if path.is_file() and not path.is_relative_to(ROOT / "Tests/EndToEnd")
    }
    wanted[COPY / "Sources" / mutant.file] = mutate(mutant).encode()
    for path in [*COPY.glob("Sources/**/*"), *COPY.glob("Tests/**/*")]:
        if path.is_file() and path not in wanted:
            path.unlink()
    for path, contents in wanted.items():
        if not path.exists() or path.read_bytes() != contents:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)


def is_caught(mutant: Mutant) -> bool:
    update_copy(mutant)
    build = "swift build --quiet --disable-index-store -debug-info-format none"
    subprocess.run([*build.split(), "--product", "weir-simulation"], cwd=COPY, check=True)
    run = [str(COPY / ".build/debug/weir-simulation"), "--seeds", str(SEEDS), "--max-failures", "1"]
    if mutant.file.startswith("Alerts/"):
        run += ["--only", "alerts", "--days-every", "1"]
    report = subprocess.run(run, capture_output=True, text=True, check=False).stdout
    finding = re.search(r"^(seed \d+) \(.*?\): (.{,150})", report, re.MULTILINE)
    outcome = f"caught by {finding[1]}: {finding[2]}" if finding else "NOT CAUGHT"
    print(f"{MUTANTS.index(mutant) + 1}. {mutant.fault}: {outcome}", flush=True)
    return finding is not None


def main() -> None:
    chosen = [MUTANTS[int(number) - 1] for number in sys.argv[1:]] or MUTANTS
    for mutant in chosen:
        mutate(mutant)  # A pattern that no longer matches is reported before any build.
    # Mutants of one file run in a row, so that a build seldom has another module to restore.
    caught = sum(map(is_caught, sorted(chosen, key=lambda mutant: mutant.file, reverse=True)))
    print(f"mutants: {caught} passed, {len(chosen) - caught} failed")
    sys.exit(caught < len(chosen))


if __name__ == "__main__":
    main()
