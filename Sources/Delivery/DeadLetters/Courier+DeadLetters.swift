import WeirPlatform
import WeirSpool

extension Courier {
    private var deadLog: LogName { .dead(upstream: name) }

    /// Syncs new letters before their lines are counted, so a cursor never outlives them.
    func keep(_ letters: [(section: Section, reason: String)]) throws(SpoolError) {
        guard !letters.isEmpty else { return }
        let items = letters.enumerated().map { index, letter in
            Spool.Item(letter.section, sequence: UInt64(progress.dead.nextID + index), reason: letter.reason)
        }
        progress.dead.end = try spool.append(items, to: deadLog, for: name)
        progress.dead.nextID += letters.count
        for (section, reason) in letters {
            logger.warn(
                "an upstream refused lines; `weir dead ls` shows them",
                [
                    "upstream": name, "bucket": section.bucket.name, "points": "\(section.points)",
                    "reason": reason,
                ])
            report(
                HookEvent(
                    kind: .deadLetter, upstream: name, reason: reason, points: section.points, lines: section)
            )
        }
        usingDisk(trimDeadLetters)
    }

    /// Takes letters out, once they are replayed or are to be purged.
    public func remove(_ letters: [DeadLetter.Stub]) {
        var box = progress.dead
        let present = letters.filter { $0.position >= box.start.position && !box.isRemoved($0.number) }
        box.removedPoints += present.reduce(0) { $0 + $1.points }
        let ranges = (box.removed + present.map { $0.number...$0.number }).sorted {
            $0.lowerBound < $1.lowerBound
        }
        box.removed = ranges.reduce(into: []) { merged, range in
            if let last = merged.last, last.upperBound + 1 >= range.lowerBound {
                merged[merged.count - 1] = last.lowerBound...max(last.upperBound, range.upperBound)
            } else {
                merged.append(range)
            }
        }
        progress.dead = box
        usingDisk(trimDeadLetters)
        save()
    }

    /// Moves the start past removed letters, and past the oldest while the rest take too much room.
    private func trimDeadLetters() throws(FileError) {
        var box = progress.dead
        let share = spool.deadLetterShare
        func isTooLarge() -> Bool { box.end.position - box.start.position > share }
        guard isTooLarge() || !box.removed.isEmpty else { return }

        let reader = spool.reader(of: deadLog, for: .upstream(name), from: box.start)
        while let entry = try reader.next() {
            let (number, points) = (Int(clamping: entry.sequence), entry.sections.points)
            let isRemoved = box.isRemoved(number)
            guard isRemoved || isTooLarge() || points == 0 else { break }
            if isRemoved {
                box.removedPoints = max(box.removedPoints - points, 0)
            } else {
                box.lostPoints += points
            }
            box.lostPoints += entry.lostPoints
            box.start = reader.cursor
            box.removed.removeFirst(box.removed.prefix { $0.upperBound <= number }.count)
        }
        if box.start == box.end { (box.removed, box.removedPoints) = ([], 0) }
        if box.lostPoints > progress.dead.lostPoints {
            let points = "\(box.lostPoints - progress.dead.lostPoints)"
            logger.warn(
                "the oldest dead letters are gone, for lack of room or by damage",
                ["upstream": name, "points": points])
        }
        progress.dead = box
    }
}
