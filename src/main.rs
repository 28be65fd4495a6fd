fn main() -> std::process::ExitCode {
    unwedge::cli::main()
}
