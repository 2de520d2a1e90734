//! Starts, configures and observes the processes under test.

mod admin;
mod berth;
mod database;
mod process;
mod rival;
mod stdio;
mod upstream;

pub use self::{
    admin::{Admin, SERVER},
    berth::{ADMIN_TOKEN, Berth, Launch, start_relay},
    database::{Database, ScratchDatabase, StoreKind},
    process::Process,
    rival::Rival,
    stdio::StdioServer,
    upstream::{Upstream, Wire},
};
