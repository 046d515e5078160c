//! The `litemill` command, which both the executable and the Python package run.

mod completions;
mod convert;
mod inspect;
mod opt;
mod progress;
mod run;
#[cfg(unix)]
mod signals;
mod verify;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::Parser;

/// Converting is mostly making small nodes and filling fresh buffers, and this allocator does both faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Converts TensorFlow, Keras and JAX models to .tflite files for the stock LiteRT runtime.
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

const FAILURE: u8 = 1;

/// Does what `arguments`, which start with the command's own name, ask. Gives the exit status.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let command = match Command::try_parse_from(opt::with_long_flags(arguments)) {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code().try_into().unwrap_or(FAILURE);
        }
    };
    #[cfg(unix)]
    signals::watch();
    let outcome = match command {
        Command::Convert(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Opt(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            // With standard error closed, the exit status is all that is left to say.
            let _ = writeln!(std::io::stderr(), "error: {error}");
            FAILURE
        }
    }
}

/// Writes to standard output. That its reader has seen enough is no failure.
fn print(bytes: &[u8]) -> litemill::Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(litemill::Error::new(format!("can't print: {error}")))
        }
        _ => Ok(()),
    }
}
