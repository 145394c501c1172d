/// Fills in `${NAME}` and `${file:PATH}`. A path may itself hold `${NAME}`; `$${` is a plain `${`.
/// What is filled in is never searched again, so a secret may hold any character.
struct Substitution {
    let environment: HostEnvironment
    /// Where relative paths start.
    let folder: String

    func apply(to text: String) throws(BadValue) -> String {
        var rest = Array(text.utf8)[...]
        return try expand(&rest, isPath: false)
    }

    private func expand(_ rest: inout ArraySlice<UInt8>, isPath: Bool) throws(BadValue) -> String {
        var result: [UInt8] = []
        while true {
            if rest.skip("$${") {
                result += "${".utf8
            } else if !isPath, rest.skip("${file:") {
                result += try file(at: expand(&rest, isPath: true))
            } else if rest.skip("${") {
                result += try variable(&rest).utf8
            } else if isPath, rest.skip("}") {
                break
            } else if let byte = rest.popFirst() {
                result.append(byte)
            } else if isPath {
                throw BadValue("has a ${file: with no closing }")
            } else {
                break
            }
        }
        guard let text = String(validating: result, as: UTF8.self), !result.contains(0) else {
            throw BadValue("is not plain UTF-8 text")
        }
        return text
    }

    private func variable(_ rest: inout ArraySlice<UInt8>) throws(BadValue) -> String {
        let name = String(
            decoding: rest.prefix { $0.isLetterOrDigit || $0 == UInt8(ascii: "_") }, as: UTF8.self)
        guard !name.isEmpty, rest.skip(name + "}") else {
            throw BadValue("has a ${ that is neither ${NAME} nor ${file:PATH}; write $${ for a plain ${")
        }
        guard let value = environment.variable(name) else {
            throw BadValue("needs the environment variable \(name), which is not set")
        }
        return value
    }

    private func file(at name: String) throws(BadValue) -> ArraySlice<UInt8> {
        let path = absolutePath(name, from: folder)
        var bytes: ArraySlice<UInt8>
        do {
            bytes = try environment.contents(path)[...]
        } catch {
            throw BadValue("needs the file \(path.quoted), which cannot be read: \(error)")
        }
        _ = bytes.skip("\u{FEFF}")
        if bytes.last == UInt8(ascii: "\n") {
            bytes.removeLast()
            if bytes.last == UInt8(ascii: "\r") { bytes.removeLast() }
        }
        return bytes
    }
}

extension ArraySlice<UInt8> {
    fileprivate mutating func skip(_ prefix: String) -> Bool {
        guard starts(with: prefix.utf8) else { return false }
        removeFirst(prefix.utf8.count)
        return true
    }
}

extension UInt8 {
    var isLetterOrDigit: Bool {
        (UInt8(ascii: "0")...UInt8(ascii: "9")).contains(self)
            || (UInt8(ascii: "a")...UInt8(ascii: "z")).contains(self | 0x20)
    }
}
