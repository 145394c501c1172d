import WeirPlatform

/// Requests that wait for the writer. Its size is bounded by the memory that requests may hold.
struct WriteQueue {
    /// The requests that one loop brought together, answered together.
    final class Ticket {
        let submissions: [Submission]
        let completion: @Sendable ([WriteOutcome]) -> Void
        /// Only the writer touches these.
        var outcomes: [WriteOutcome] = []

        init(_ submissions: [Submission], completion: @escaping @Sendable ([WriteOutcome]) -> Void) {
            self.submissions = submissions
            self.completion = completion
        }

        var unanswered: ArraySlice<Submission> { submissions.dropFirst(outcomes.count) }
    }

    var tickets: [Ticket] = []
    var isClosed = false
    var pace = SyncPace()

    /// The tokens that have a request waiting.
    var tokens: Set<String> { Set(tickets.flatMap(\.unanswered).flatMap(\.parts).map(\.route.token)) }

    /// The oldest requests, up to about `textBytes`. They stay in the queue until they are answered.
    func oldest(upTo textBytes: Int) -> (submissions: [Submission], textBytes: Int) {
        var group: [Submission] = []
        var total = 0
        for ticket in tickets {
            group.reserveCapacity(group.count + ticket.submissions.count)
            for submission in ticket.unanswered {
                let bytes = submission.textBytes
                guard group.isEmpty || total + bytes <= textBytes else { return (group, total) }
                group.append(submission)
                total += bytes
            }
        }
        return (group, total)
    }

    /// Answers the oldest requests, and returns the tickets that are now complete.
    mutating func answer(_ outcomes: [WriteOutcome]) -> [Ticket] {
        var rest = outcomes[...]
        for ticket in tickets where !rest.isEmpty {
            let share = rest.prefix(ticket.unanswered.count)
            ticket.outcomes += share
            rest = rest.dropFirst(share.count)
        }
        let complete = Array(tickets.prefix { $0.unanswered.isEmpty })
        tickets.removeFirst(complete.count)
        return complete
    }
}
