//! The set-up of each load. Where it can, a set-up makes a small call of the same kind and requires
//! that to be served, since the running load takes any refusal for the daemon's defence.

pub mod admin;
pub mod changes;
pub mod compute;
pub mod connections;
pub mod floods;
pub mod memory;
pub mod metrics;
pub mod slots;
pub mod storage;
pub mod tasks;
pub mod unread;

use std::time::Duration;

use super::{load::Load, wire::Channel};
use crate::client::Request;

/// The period of clients whose requests are slow. It only keeps quick answers from making a flood.
const AT_ONCE: Duration = Duration::from_millis(20);
const SECOND: Duration = Duration::from_secs(1);
/// Just under the limit on a result.
const LARGE_RESULT_BYTES: usize = 16_000_000;

/// Keeps `count` such calls in flight on one HTTP/2 connection.
fn keep_in_flight(load: &mut Load, count: usize, request: Request) {
    let channel = Channel::default();
    load.repeat(count, AT_ONCE, async move |stage, _| {
        channel.call(stage, &request).await.map(drop)
    });
}

/// Keeps `count` such calls in flight, each on an HTTP/1.1 connection. That is cheaper for the
/// benchmark when the request or the answer is large.
fn keep_sending(load: &mut Load, count: usize, request: Request) {
    let request = request.http1;
    load.repeat(count, AT_ONCE, async move |stage, _| {
        stage.call(&request).await.map(drop)
    });
}
