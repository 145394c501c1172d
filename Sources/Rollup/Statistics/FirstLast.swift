/// The first and last of some values: by timestamp, then by arrival.
struct FirstLast<Value> {
    var first: Value
    var last: Value
    var firstTime: Int64
    var lastTime: Int64

    /// `value` arrived after all that were added before.
    mutating func add(_ value: Value, at time: Int64) {
        if time < firstTime { (first, firstTime) = (value, time) }
        if time >= lastTime { (last, lastTime) = (value, time) }
    }

    mutating func merge(later other: FirstLast) {
        add(other.first, at: other.firstTime)
        add(other.last, at: other.lastTime)
    }
}

extension FirstLast {
    init(_ value: Value, at time: Int64) {
        self.init(first: value, last: value, firstTime: time, lastTime: time)
    }
}

extension FirstLast: BitwiseCopyable where Value: BitwiseCopyable {}
