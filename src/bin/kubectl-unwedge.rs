//! The same program under the name that kubectl looks for.

fn main() -> std::process::ExitCode {
    unwedge::cli::main()
}
