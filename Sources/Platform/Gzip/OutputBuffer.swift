/// Where a compressor writes. It is kept from run to run, so that only the bytes written are allocated anew.
struct OutputBuffer: ~Copyable {
    private var storage = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 0)

    deinit { storage.deallocate() }

    /// Lends `write` at least `room` bytes, and returns a copy of as many as it says that it wrote.
    @inline(always) mutating func fill(room: Int, by write: (UnsafeMutableBufferPointer<UInt8>) -> Int)
        -> [UInt8]
    {
        if storage.count < room {
            storage.deallocate()
            storage = .allocate(capacity: room)
        }
        return Array(UnsafeBufferPointer(rebasing: storage[..<write(storage)]))
    }
}
