//! Runs a program to its end.

use std::{ffi::OsStr, process::Stdio};

use tokio::process::Command;

use super::TIMEOUT;

pub(super) fn command_of(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(std::env::vars().filter(|(name, _)| name == "PATH"))
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

pub fn berth_command(arguments: &[&str]) -> Command {
    let mut command = command_of(env!("CARGO_BIN_EXE_berth"));
    command.args(arguments);
    command
}

pub struct Ran {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.succeeded, "{}", self.stdout);
        self.stderr
    }
}

pub async fn run(command: &mut Command) -> Ran {
    let output = tokio::time::timeout(TIMEOUT, command.output())
        .await
        .expect("it ends")
        .unwrap();
    Ran {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}
