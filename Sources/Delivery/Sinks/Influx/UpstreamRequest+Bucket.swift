import WeirLineProtocol

extension UpstreamRequest {
    /// The same lines, for another bucket.
    func to(_ other: Bucket) -> UpstreamRequest {
        var request = self
        request.bucket = other
        return request
    }
}
