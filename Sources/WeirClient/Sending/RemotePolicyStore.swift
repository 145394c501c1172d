import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// Keeps the gateway's policy across launches, and decides when to ask for it again.
///
/// The file `policy` in the queue's folder holds the header's value. There is none while nothing is restricted.
final class RemotePolicyStore {
    private static let fileName = "policy"
    private static let draftName = "policy.new"

    private(set) var policy: RemotePolicy
    private let folder: Folder
    private let askInterval: TimeInterval
    private let report: (Diagnostic) -> Void
    private var isSaved = true
    /// By the wall clock, since uptime stands still while a phone sleeps. Nil before this launch's first upload.
    private var lastUpload: Date?

    /// A file that cannot be read restricts nothing, until the gateway's first answer replaces it.
    init(folder: Folder, askInterval: TimeInterval, report: @escaping (Diagnostic) -> Void) {
        (self.folder, self.askInterval, self.report) = (folder, askInterval, report)
        do {
            let file = try folder.read(Self.fileName, limit: 1024).bytes
            let stored = RemotePolicy(header: String(decoding: file, as: UTF8.self))
            (policy, isSaved) = (stored ?? RemotePolicy(), stored != nil)
        } catch {
            (policy, isSaved) = (RemotePolicy(), (error as? Folder.Failure)?.isMissingFile == true)
        }
        if policy != RemotePolicy() { announce() }
    }

    /// The seconds until an empty write is due, or nil if the app's own uploads will bring any change.
    func delayBeforeAsking(now: Date) -> TimeInterval? {
        guard policy.recordsNothing else { return nil }
        // A clock that was set back must not silence the app until it has caught up.
        guard let lastUpload, lastUpload <= now else { return 0 }
        return max(0, askInterval - now.timeIntervalSince(lastUpload))
    }

    func uploadStarted(now: Date) { lastUpload = now }

    /// Only the gateway's success clears a policy, since an error without the header may be a proxy's.
    func update(from response: HTTPURLResponse, isSuccess: Bool) {
        let header = response.value(forHTTPHeaderField: "Weir-Policy")
        guard header != nil || isSuccess, let new = RemotePolicy(header: header ?? "") else { return }
        let hasChanged = new != policy
        policy = new
        if hasChanged || !isSaved { save() }
        if hasChanged { announce() }
    }

    private func save() {
        do {
            if policy == RemotePolicy() {
                try folder.remove(Self.fileName)
            } else {
                try folder.write(Array(policy.header.utf8), to: Self.draftName, at: 0)
                try folder.sync(Self.draftName)
                try folder.move(Self.draftName, to: Self.fileName)
            }
            try folder.syncNames()
            isSaved = true
        } catch {
            isSaved = false
            report(Diagnostic(.storageFailed, points: 0, "\(error)"))
        }
    }

    private func announce() { report(Diagnostic(.remotePolicy, points: 0, policy.header)) }
}
