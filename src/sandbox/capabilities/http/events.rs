//! A response as the events that a guest takes.

use futures_util::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};

use super::fetch::Body;
use crate::sandbox::bindings::http::{Error, Event, Head};

type Fetched = Result<(Head, Body), Error>;

enum Stage {
    Head(BoxFuture<'static, Fetched>),
    Body(Body),
    Done,
}

/// The last event, and no other, is `done`.
pub(super) fn events(id: u32, fetched: BoxFuture<'static, Fetched>) -> BoxStream<'static, Event> {
    let next = move |stage| async move {
        let mut event = empty_event(id);
        let rest = match stage {
            Stage::Done => return None,
            Stage::Head(fetched) => fetched.await.and_then(|(head, mut body)| {
                event.head = Some(head);
                // A small body has usually come with its head, and then needs no second event.
                if let Some(piece) = body.next().now_or_never() {
                    event.body = piece?.into();
                }
                Ok(body)
            }),
            Stage::Body(mut body) => body.next().await.map(|piece| {
                event.body = piece.into();
                body
            }),
        };
        match rest {
            Ok(body) if !body.has_ended() => return Some((event, Stage::Body(body))),
            Ok(_) => {}
            Err(error) => event.error = Some(error),
        }
        event.done = true;
        Some((event, Stage::Done))
    };
    stream::unfold(Stage::Head(fetched), next).boxed()
}

fn empty_event(id: u32) -> Event {
    Event {
        id,
        head: None,
        body: Vec::new(),
        done: false,
        error: None,
    }
}
