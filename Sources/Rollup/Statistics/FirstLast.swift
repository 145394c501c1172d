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

    /// With `isLarger`, the larger of two values with the same time wins at both ends, as in InfluxDB.
    mutating func merge(later other: FirstLast, isLarger: ((Value, Value) -> Bool)? = nil) {
        if other.firstTime < firstTime
            || (other.firstTime == firstTime && isLarger?(other.first, first) ?? false)
        {
            (first, firstTime) = (other.first, other.firstTime)
        }
        if other.lastTime > lastTime || (other.lastTime == lastTime && isLarger?(other.last, last) ?? true) {
            (last, lastTime) = (other.last, other.lastTime)
        }
    }
}

extension FirstLast {
    init(_ value: Value, at time: Int64) {
        self.init(first: value, last: value, firstTime: time, lastTime: time)
    }
}

extension FirstLast: BitwiseCopyable where Value: BitwiseCopyable {}
