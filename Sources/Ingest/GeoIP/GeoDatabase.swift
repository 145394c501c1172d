import CWeirMaxMind
import Glibc
import WeirConfig
import WeirPlatform

/// A MaxMind DB file, read with libmaxminddb. Any thread may look addresses up.
///
/// The library maps its file, and a mapped file that is overwritten or truncated kills the process. So it
/// is given a private copy in memory, which nothing else can change.
public final class GeoDatabase: @unchecked Sendable {
    public struct Failure: Error, CustomStringConvertible {
        public let description: String
    }

    /// The keys that lead to a value in a record, such as `country.iso_code`, in the form that C takes.
    final class Path {
        fileprivate let keys: [UnsafePointer<CChar>?]

        init(_ text: String) {
            keys = text.split(separator: ".").map { UnsafePointer(strdup(String($0))) } + [nil]
        }

        deinit { for key in keys { free(UnsafeMutablePointer(mutating: key)) } }
    }

    /// The record for one address. It is valid for as long as its database is.
    struct Record {
        fileprivate var entry: MMDB_entry_s

        /// Nil unless the path leads to text, a whole number or a boolean.
        func value(at path: Path) -> String? {
            var (entry, data) = (entry, MMDB_entry_data_s())
            guard MMDB_aget_value(&entry, &data, path.keys) == MMDB_SUCCESS, data.has_data else { return nil }
            switch Int32(data.type) {
            case MMDB_DATA_TYPE_UTF8_STRING:
                let count = min(Int(data.data_size), GeoDatabase.maxValueBytes)
                return String(
                    decoding: UnsafeRawBufferPointer(start: data.utf8_string, count: count), as: UTF8.self)
            case MMDB_DATA_TYPE_UINT16: return String(data.uint16)
            case MMDB_DATA_TYPE_UINT32: return String(data.uint32)
            case MMDB_DATA_TYPE_UINT64: return String(data.uint64)
            case MMDB_DATA_TYPE_INT32: return String(data.int32)
            case MMDB_DATA_TYPE_BOOLEAN: return String(data.boolean)
            default: return nil
            }
        }
    }

    private static let maxValueBytes = 256
    private static let maxFileBytes = 2 << 30

    /// Records point back to it, so it must not move.
    private let handle: UnsafeMutablePointer<MMDB_s>

    /// Reads the database that the settings name, if they name one.
    public static func load(for settings: ServerSettings) throws(Failure) -> GeoDatabase? {
        try settings.geoIP.map(GeoDatabase.init)
    }

    private init(path: String) throws(Failure) {
        let copy: MemoryFile
        do {
            copy = try MemoryFile(copying: path, limit: Self.maxFileBytes)
        } catch {
            throw Failure(description: "geoip names \(path.quoted), which cannot be read: \(error.cause)")
        }
        let opened = UnsafeMutablePointer<MMDB_s>.allocate(capacity: 1)
        opened.initialize(to: MMDB_s())
        var status = withExtendedLifetime(copy) { MMDB_open(copy.path, UInt32(MMDB_MODE_MMAP), opened) }
        if status == MMDB_SUCCESS {
            status = Self.verify(opened)
            if status != MMDB_SUCCESS { MMDB_close(opened) }
        }
        guard status == MMDB_SUCCESS else {
            opened.deallocate()
            let advice = path.hasSuffix("gz") || path.hasSuffix(".zip") ? "; unpack it first" : ""
            throw Failure(
                description: "geoip names \(path.quoted), which is damaged or is not a MaxMind DB file "
                    + "(\(String(cString: MMDB_strerror(status))))\(advice)")
        }
        handle = opened
    }

    deinit {
        MMDB_close(handle)
        handle.deallocate()
    }

    func record(for address: IPAddress) -> Record? {
        var result = MMDB_lookup_result_s()
        let status = SocketAddress(address, port: 0).withSystemAddress { address, _ in
            var status = MMDB_SUCCESS
            result = MMDB_lookup_sockaddr(handle, address, &status)
            return status
        }
        return status == MMDB_SUCCESS && result.found_entry ? Record(entry: result.entry) : nil
    }

    /// Opening reads only the metadata. This reads every node and record, so that damage is found now, and
    /// not as missing tags later. The format has no checksum, so a changed letter still passes.
    private static func verify(_ database: UnsafeMutablePointer<MMDB_s>) -> Int32 {
        var verified: Set<UInt32> = []
        func verify(_ type: UInt8, _ entry: MMDB_entry_s) -> Int32 {
            guard type != MMDB_RECORD_TYPE_INVALID else { return MMDB_CORRUPT_SEARCH_TREE_ERROR }
            guard type == MMDB_RECORD_TYPE_DATA, verified.insert(entry.offset).inserted else {
                return MMDB_SUCCESS
            }
            var entry = entry
            var list: UnsafeMutablePointer<MMDB_entry_data_list_s>?
            defer { MMDB_free_entry_data_list(list) }
            return MMDB_get_entry_data_list(&entry, &list)
        }
        var node = MMDB_search_node_s()
        for number in 0..<database.pointee.metadata.node_count {
            var status = MMDB_read_node(database, number, &node)
            if status == MMDB_SUCCESS { status = verify(node.left_record_type, node.left_record_entry) }
            if status == MMDB_SUCCESS { status = verify(node.right_record_type, node.right_record_entry) }
            guard status == MMDB_SUCCESS else { return status }
        }
        return MMDB_SUCCESS
    }
}
