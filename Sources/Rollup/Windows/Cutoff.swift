/// Selects rows or windows by their deadlines, which are wall times in nanoseconds.
enum Cutoff: Equatable {
    case nothing
    case dueBy(Int64)
    case everything

    /// A row or window with no deadline is never selected.
    func includes(_ deadline: Int64?) -> Bool {
        guard let deadline else { return false }
        return switch self {
        case .nothing: false
        case .dueBy(let time): deadline <= time
        case .everything: true
        }
    }
}
