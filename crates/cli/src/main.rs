//! The `litemill` command.

mod completions;
mod convert;
mod inspect;
mod opt;
mod progress;
mod run;
mod verify;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

/// Converting is mostly making small nodes and filling fresh buffers, and this allocator does both faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Converts TensorFlow models to .tflite files for the stock LiteRT runtime.
#[derive(Parser)]
#[command(name = "litemill", version)]
enum Command {
    Convert(convert::Convert),
    Inspect(inspect::Inspect),
    Run(run::Run),
    Verify(verify::Verify),
    Opt(opt::Optimise),
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    let outcome = match Command::parse_from(opt::with_long_flags(std::env::args_os().collect())) {
        Command::Convert(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Opt(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed, the exit status is all that is left to say.
            let _ = writeln!(std::io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Writes to standard output. That its reader has seen enough is no failure.
fn print(bytes: &[u8]) -> litemill::Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(litemill::Error::new(format!("can't print: {error}")))
        }
        _ => Ok(()),
    }
}
