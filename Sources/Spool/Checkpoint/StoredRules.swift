import WeirPlatform

/// The encoded rollup rules of each generation in a spool's checkpoint. It neither locks nor changes the spool.
public func storedRules(inSpool directory: String, on disk: any Disk) throws(SpoolError) -> [[UInt8]] {
    try CheckpointFiles(in: directory, on: disk).found?.rules.map(\.encoded) ?? []
}
