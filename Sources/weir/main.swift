import Glibc

exit(Command.weir.main(Array(CommandLine.arguments.dropFirst())).rawValue)
