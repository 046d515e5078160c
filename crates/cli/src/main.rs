//! The `litemill` executable.

fn main() -> std::process::ExitCode {
    litemill_cli::run(std::env::args_os().collect()).into()
}
