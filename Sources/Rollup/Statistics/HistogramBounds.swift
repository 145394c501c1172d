extension [Double] {
    /// The index of the first of these ascending bounds that is at least `value`. Nil if none is.
    ///
    /// The number of steps depends only on the count, so the search has no branch to mispredict.
    @inline(always) func bucket(of value: Double) -> Int? {
        guard let last, value <= last else { return nil }
        var (start, length) = (0, count)
        while length > 1 {
            let half = length / 2
            start &+= self[start &+ half &- 1] < value ? half : 0
            length &-= half
        }
        return start
    }
}
