//! The `litemill` command.

mod convert;
mod opt;
mod progress;
mod run;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

/// Converts TensorFlow models to .tflite files for the stock LiteRT runtime.
#[derive(Parser)]
#[command(name = "litemill", version)]
enum Command {
    Convert(convert::Convert),
    Run(run::Run),
    Verify(verify::Verify),
    Opt(opt::Optimise),
}

fn main() -> ExitCode {
    let outcome = match Command::parse_from(opt::with_long_flags(std::env::args_os().collect())) {
        Command::Convert(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Opt(command) => command.run(),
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
