extension ValueParser<ClientPolicy> {
    static var clientPolicy: ValueParser {
        let share = ValueParser<Double>.scalar("a number from 0 to 1, such as 0.1 for a tenth") {
            Double($0).flatMap { (0...1).contains($0) ? $0 : nil }
        }
        return ValueParser { node, substitution throws(BadValue) in
            guard case .table(let members) = node.value else {
                throw BadValue("must be a table, such as { enabled = true, sample_rate = 0.1 }")
            }
            var policy = ClientPolicy()
            for member in members {
                let name = ".\(member.key)"
                switch member.key {
                case "enabled":
                    policy.isEnabled = try ValueParser<Bool>.flag.read(part: member, name, substitution)
                case "sample_rate": policy.sampleRate = try share.read(part: member, name, substitution)
                default:
                    throw BadValue(
                        "has the unknown key \(member.key.quoted); it takes enabled and sample_rate")
                }
            }
            return policy
        }
    }
}
