//! What the daemon asks of a compiler process, as JSON in its one argument, and what it answers on
//! its standard output. Files are named relative to the process's working directory.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sandbox::{engine::Allocation, load_error::BadComponent};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub task: Task,
    pub allocation: Allocation,
    pub threads: usize,
    pub cpu_time: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    /// Validates a component. Then writes its shell, and each shared module under its digest.
    Split { input: String, shell: String },
    Compile {
        format: Format,
        input: String,
        output: String,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Format {
    Component,
    Module,
}

pub type Report = Result<(), BadComponent>;
