/// A rule's groups, with the places of `max_groups` divided among tokens.
///
/// While there is room, any token may have any number. After that, a token still gets a place if it has less than
/// an equal share among the tokens that have groups. It takes one from the token that has the most, but never that
/// of an established group. If there are only such groups, the place is an extra one. From twice `max_groups`, extra
/// places are shared among all tokens, so the table stays under three times `max_groups`, plus one for each token.
struct GroupTable {
    enum Admission {
        case admitted(position: Int, replacing: Group?)
        case refused
    }

    var groups: [Group] = []
    private var positions: [[UInt8]: Int] = [:]
    private var countsByOwner: [String: Int] = [:]

    init(_ groups: [Group] = []) {
        self.groups = groups
        positions = Dictionary(zip(groups.map { Group.key(of: $0.tags) }, 0...)) { $1 }
        countsByOwner = Dictionary(groups.map { ($0.owner, 1) }, uniquingKeysWith: +)
    }

    func position(of tags: [String]) -> Int? { positions[Group.key(of: tags)] }

    mutating func admit(_ group: Group, maxGroups: Int, tokenCount: Int, isEstablished: (Group) -> Bool)
        -> Admission
    {
        var position = groups.count
        if groups.count >= maxGroups {
            let own = countsByOwner[group.owner, default: 0]
            let sharers = groups.count < 2 * maxGroups ? countsByOwner.count + (own == 0 ? 1 : 0) : tokenCount
            let share = max(maxGroups / sharers, 1)
            guard own < share else { return .refused }
            if let largest = countsByOwner.max(by: { ($0.value, $0.key) < ($1.value, $1.key) }),
                largest.value > share
            {
                position = groups.lastIndex { $0.owner == largest.key && !isEstablished($0) } ?? position
            }
        }
        let replaced = position < groups.count ? groups[position] : nil
        if let replaced {
            positions[Group.key(of: replaced.tags)] = nil
            countsByOwner[replaced.owner, default: 1] -= 1
            groups[position] = group
        } else {
            groups.append(group)
        }
        positions[Group.key(of: group.tags)] = position
        countsByOwner[group.owner, default: 0] += 1
        return .admitted(position: position, replacing: replaced)
    }

    /// The groups that stay get new positions.
    mutating func remove(at gone: Set<Int>) {
        self = GroupTable(groups.indices.filter { !gone.contains($0) }.map { groups[$0] })
    }
}
