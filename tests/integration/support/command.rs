//! Runs a program to its end, or until it listens.

use std::{ffi::OsStr, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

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

/// Returns once it has printed a line that starts with `last_line`, with the URLs that it printed.
pub(super) async fn start_printing(
    command: &mut Command,
    log: &tempfile::NamedTempFile,
    last_line: &str,
) -> (Child, Vec<String>) {
    let command = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut urls = Vec::new();
    let reading = async {
        while let Some(line) = lines.next_line().await.unwrap() {
            urls.extend(line.find("http").map(|at| line[at..].to_owned()));
            if line.starts_with(last_line) {
                return;
            }
        }
        let log = std::fs::read_to_string(log.path()).unwrap();
        panic!("berth did not start: {log}");
    };
    tokio::time::timeout(TIMEOUT, reading).await.unwrap();
    (child, urls)
}
