/// The first and last of some values: by timestamp, then by arrival.
struct Ends<Value> {
    var first: Value
    var last: Value
    var firstTime: Int64
    var lastTime: Int64

    /// `value` arrived after all that were added before.
    mutating func add(_ value: Value, at time: Int64) {
        if time < firstTime { (first, firstTime) = (value, time) }
        if time >= lastTime { (last, lastTime) = (value, time) }
    }

    mutating func merge(later other: Ends) {
        add(other.first, at: other.firstTime)
        add(other.last, at: other.lastTime)
    }
}

extension Ends {
    init(_ value: Value, at time: Int64) {
        self.init(first: value, last: value, firstTime: time, lastTime: time)
    }
}

extension Ends: BitwiseCopyable where Value: BitwiseCopyable {}
