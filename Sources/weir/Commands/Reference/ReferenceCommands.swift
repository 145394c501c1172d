extension Command {
    static let man = Command(
        name: "man", summary: "Print the man page",
        details: "The output is roff. `weir man | man -l -` displays it."
    ) { _ in Console.print(ManPage(of: .weir).text) }

    static let completions = Command(
        name: "completions", summary: "Print a completion script for a shell",
        details: "The Debian package and `make install` already install these scripts.",
        subcommands: [
            completions(for: "bash", loadedBy: "source <(weir completions bash)") { $0.bash },
            completions(for: "zsh", loadedBy: "source <(weir completions zsh)") { $0.zsh },
            completions(for: "fish", loadedBy: "weir completions fish | source") { $0.fish },
        ])

    private static func completions(
        for shell: String, loadedBy command: String, script: @escaping @Sendable (Completions) -> String
    ) -> Command {
        Command(
            name: shell, summary: "Print the completion script for \(shell)",
            details: "To load it into the current shell, run `\(command)`."
        ) { _ in Console.print(script(Completions(of: .weir))) }
    }
}
