//! `litemill completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use litemill::Result;

use crate::{Command, print};

const EXAMPLES: &str = "\
Examples:
  litemill completions bash > ~/.local/share/bash-completion/completions/litemill
  litemill completions fish > ~/.config/fish/completions/litemill.fish";

/// Print the script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "litemill", &mut script);
        print(&script)
    }
}
