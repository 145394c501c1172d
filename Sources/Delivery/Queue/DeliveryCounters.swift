import WeirPlatform
import WeirSpool

/// Counts what has become of an upstream's points, and reports every loss to the log and the error hook.
final class DeliveryCounters {
    private(set) var delivered: Int
    private(set) var deadLettered: Int
    private(set) var dropped: Int
    private(set) var lastDeadLetter: UpstreamStatus.Loss?
    private(set) var lastDrop: UpstreamStatus.Loss?
    private let upstream: String
    private let time: any TimeSource
    private let logger: Logger
    private let report: (HookEvent) -> Void

    init(
        _ progress: Progress, of upstream: String, time: any TimeSource, logger: Logger,
        report: @escaping (HookEvent) -> Void
    ) {
        (delivered, deadLettered, dropped) = (progress.delivered, progress.deadLettered, progress.dropped)
        (self.upstream, self.time, self.logger, self.report) = (upstream, time, logger, report)
    }

    func countDelivered(_ points: Int) { delivered += points }

    func countDeadLetter(_ section: Section, reason: String) {
        deadLettered += section.points
        lastDeadLetter = UpstreamStatus.Loss(reason: reason, source: section.source, at: time.wallNanoseconds)
        logger.warn(
            "an upstream refused lines; `weir dead ls` shows them",
            [
                "upstream": upstream, "token": section.token, "bucket": section.bucket.name,
                "points": "\(section.points)",
                "reason": reason,
            ])
        report(
            HookEvent(
                kind: .deadLetter, upstream: upstream, reason: reason, points: section.points, lines: section)
        )
    }

    func countDamaged(_ points: Int) { drop(points, because: "they were in a damaged part of the spool") }

    func drop(_ points: Int, because reason: String, sample: Section? = nil) {
        guard points > 0 else { return }
        dropped += points
        lastDrop = UpstreamStatus.Loss(reason: reason, source: sample?.source, at: time.wallNanoseconds)
        logger.error("dropped points", ["upstream": upstream, "points": "\(points)", "reason": reason])
        report(HookEvent(kind: .drop, upstream: upstream, reason: reason, points: points, lines: sample))
    }
}
