//! Asks a person before a step that a typing mistake would make costly.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
pub struct Confirmation {
    /// Do not ask first. Nothing is asked unless there is a terminal.
    #[arg(long, short)]
    yes: bool,
}

impl Confirmation {
    pub fn is_needed(&self) -> bool {
        !self.yes && stdin().is_terminal() && stderr().is_terminal()
    }

    /// Fails if it is needed, and the answer is anything but yes.
    pub fn ask(&self, question: &str) -> Result<()> {
        if !self.is_needed() {
            return Ok(());
        }
        eprint!("{question} [y/N] ");
        let mut answer = String::new();
        stdin()
            .read_line(&mut answer)
            .context("cannot read the answer")?;
        let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        ensure!(is_yes, "not confirmed, so nothing was changed");
        Ok(())
    }
}
