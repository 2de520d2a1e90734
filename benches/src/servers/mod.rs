//! Starts, configures and observes the processes under test.

mod admin;
mod berth;
mod process;
mod rival;
mod stdio;

pub use self::{
    admin::{Admin, SERVER},
    berth::{ADMIN_TOKEN, Berth, Launch, start_relay},
    process::Process,
    rival::Rival,
    stdio::StdioServer,
};
