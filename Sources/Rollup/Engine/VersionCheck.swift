import WeirPlatform
import WeirSpool

/// Throws if a newer weir wrote the rollup's state or the rules in the spool's checkpoint.
///
/// It changes no file. Call it before opening the spool, which repairs the folder and saves a checkpoint.
/// Other failures are ignored here, because opening the spool and the state reports or repairs them.
public func refuseNewerRollupFormats(
    spoolDirectory directory: String, on disk: any Disk, store: any RollupStore
) throws(StoreError) {
    for rules in (try? storedRules(inSpool: directory, on: disk)) ?? [] {
        if let version = RuleSet.newerVersion(of: rules) {
            throw .newerRules(place: "the checkpoint in \(directory)", version: version)
        }
    }
    guard store.exists else { return }
    defer { store.close() }
    do {
        _ = try StateHeader.open(CheckedStore(store: store))
    } catch {
        if error.isFromNewerVersion { throw error }
    }
}
