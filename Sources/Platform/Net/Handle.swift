import CWeirUV

/// One libuv handle and the closure that its events call.
///
/// libuv needs a handle's memory to stay put until its close callback has run, so that callback frees
/// it, and the closure too. Used, and released unless already closed, on its loop's thread only.
final class Handle<Raw> {
    /// Nil once closed.
    private(set) var raw: UnsafeMutablePointer<Raw>?
    private let callback: Callback

    /// `setUp` calls the `uv_*_init` function for `Raw`. If that fails, the handle starts out closed.
    init(setUp: (UnsafeMutablePointer<Raw>) -> CInt) {
        let memory = UnsafeMutablePointer<Raw>.allocate(capacity: 1)
        callback = Callback()
        guard setUp(memory) == 0 else {
            memory.deallocate()
            return
        }
        uv_handle_set_data(Self.erased(memory), Unmanaged.passRetained(callback).toOpaque())
        raw = memory
    }

    deinit { close() }

    /// `action` receives libuv's status and events where the kind of handle has them, else zeros.
    func onEvent(_ action: @escaping (_ status: CInt, _ events: CInt) -> Void) { callback.action = action }

    func close() {
        guard let memory = raw else { return }
        raw = nil
        Callback.close(Self.erased(memory))
    }

    private static func erased(_ raw: UnsafeMutablePointer<Raw>) -> UnsafeMutablePointer<uv_handle_t> {
        UnsafeMutableRawPointer(raw).assumingMemoryBound(to: uv_handle_t.self)
    }
}

/// What a handle's `data` points to. It is apart from `Handle` since C callbacks cannot be generic.
final class Callback {
    fileprivate var action: (CInt, CInt) -> Void = { _, _ in }

    static func call(_ handle: UnsafeMutableRawPointer?, status: CInt = 0, events: CInt = 0) {
        guard let data = handle?.assumingMemoryBound(to: uv_handle_t.self).pointee.data else { return }
        Unmanaged<Callback>.fromOpaque(data).takeUnretainedValue().action(status, events)
    }

    fileprivate static func close(_ handle: UnsafeMutablePointer<uv_handle_t>) {
        uv_close(handle) { handle in
            guard let handle else { return }
            // The action usually holds the handle's owner, and the two would keep each other for ever.
            Unmanaged<Callback>.fromOpaque(handle.pointee.data).takeRetainedValue().action = { _, _ in }
            handle.deallocate()
        }
    }
}
