import Glibc
import WeirConfig

extension Arguments {
    static let defaultConfigurationFile = "weir.toml"

    /// The file that was asked for, or else `weir.toml`, whether or not it exists.
    var configurationPath: String { chosenFile ?? Self.defaultConfigurationFile }

    /// Nil where no file was asked for and there is no `weir.toml`, so that the defaults apply.
    var configurationFile: String? {
        chosenFile != nil || access(configurationPath, F_OK) == 0 ? configurationPath : nil
    }

    private var chosenFile: String? {
        self[.config] ?? HostEnvironment.system.variable("WEIR_CONFIG").flatMap { $0.isEmpty ? nil : $0 }
    }
}
