//! The clients of a crash test. Each request goes to any node, and may fail; only answers are
//! recorded.

use std::cell::{Cell, RefCell};

use futures_util::StreamExt;

use super::{
    checker::{History, Task},
    cluster::Urls,
    relayed::Subscriber,
};
use crate::support::*;

pub struct Clients {
    pub caller: Mcp,
    pub urls: Urls,
    pub rng: RefCell<fastrand::Rng>,
    pub history: RefCell<History>,
}

async fn answered(request: reqwest::RequestBuilder) -> Option<Value> {
    Answer::try_of(request)
        .await
        .ok()
        .filter(|answer| (200..300).contains(&answer.status))
        .map(|answer| answer.body)
}

impl Clients {
    fn below(&self, bound: u64) -> u64 {
        self.rng.borrow_mut().u64(..bound)
    }

    pub async fn pause(&self, most_ms: u64) {
        tokio::time::sleep(Duration::from_millis(self.below(most_ms))).await;
    }

    fn any_node(&self) -> (String, String) {
        self.rng
            .borrow_mut()
            .choice(self.urls.borrow().clone())
            .unwrap()
    }

    fn anywhere(&self, client: &Mcp) -> Mcp {
        let mut client = client.clone();
        client.url = format!("{}/mcp/acme/tools", self.any_node().0);
        client
    }

    fn admin(&self, method: Method, route: &str) -> reqwest::RequestBuilder {
        self.caller
            .http
            .request(method, format!("{}{route}", self.any_node().1))
            .bearer_auth(ADMIN_TOKEN)
    }

    pub async fn create_tasks(&self, is_over: &Cell<bool>) {
        while !is_over.get() {
            let steps = 1 + self.below(4);
            let may_be_cut_off = self.below(3) == 0;
            let (tool, arguments, expected_text) = match may_be_cut_off {
                true => (
                    "slow_write_once",
                    json!({"key": self.below(u64::MAX).to_string(), "ms": 40}),
                    "run 1".to_owned(),
                ),
                false => (
                    "countdown",
                    json!({"steps": steps, "interval_ms": 20}),
                    format!("counted down from {steps}"),
                ),
            };
            if let Some(created) =
                answered(self.anywhere(&self.caller).calling(tool, arguments)).await
            {
                let id = created["result"]["taskId"]
                    .as_str()
                    .unwrap_or_else(|| panic!("{created}"))
                    .to_owned();
                self.history.borrow_mut().tasks.insert(
                    id,
                    Task {
                        expected_text,
                        may_be_cut_off,
                        seen: Vec::new(),
                    },
                );
            }
            self.pause(40).await;
        }
    }

    pub async fn watch_tasks(&self, is_over: &Cell<bool>) {
        while !is_over.get() {
            let recent = self
                .history
                .borrow()
                .tasks
                .keys()
                .rev()
                .nth(self.below(30) as usize)
                .cloned();
            if let Some(id) = recent {
                self.look_at_task(&id).await;
            }
            self.pause(10).await;
        }
    }

    /// Returns whether it was seen to have stopped working.
    async fn look_at_task(&self, id: &str) -> bool {
        let Some(answer) = answered(
            self.anywhere(&self.caller)
                .asking("tasks/get", json!({"taskId": id})),
        )
        .await
        else {
            return false;
        };
        let has_stopped = answer["result"]["status"] != "working";
        self.history
            .borrow_mut()
            .tasks
            .get_mut(id)
            .unwrap()
            .seen
            .push(answer);
        has_stopped
    }

    /// A request whose answer was lost is sent again.
    async fn insist(&self, request: impl Fn() -> reqwest::RequestBuilder) {
        eventually("an acknowledgement", async || answered(request()).await).await;
    }

    /// Makes a server of a tenant of its own, and returns its route.
    pub async fn new_server(&self, tenant: &str) -> String {
        let tenant = format!("/v1/tenants/{tenant}");
        let server = format!("{tenant}/servers/uploads");
        for route in [&tenant, &server] {
            self.insist(|| self.admin(Method::PUT, route).json(&json!({})))
                .await;
        }
        server
    }

    async fn change(&self, uri: &str) {
        let note = json!({"name": uri.trim_start_matches("note://"), "text": ""});
        let request = || match self.below(2) {
            0 => self
                .admin(Method::POST, &format!("{SERVER}/notify"))
                .json(&json!({"uri": uri})),
            _ => self
                .anywhere(&self.caller)
                .calling("note_set", note.clone()),
        };
        self.insist(request).await;
    }

    /// Changes each of `uris`, and beside it one of those of the relayed subscribers.
    pub async fn publish(&self, uris: &[String], relayed_uris: &[String]) {
        for (uri, relayed_uri) in uris.iter().zip(relayed_uris) {
            for relayed in self.history.borrow_mut().relayed.values_mut() {
                relayed.awaited.insert(relayed_uri.clone());
            }
            tokio::join!(self.change(uri), self.change(relayed_uri));
            self.history.borrow_mut().changes.insert(uri.clone());
            self.history.borrow_mut().relayed_changes += 1;
            self.pause(60).await;
        }
    }

    /// Resolves when the subscriber's stream has ended.
    pub async fn record(&self, mut subscriber: Subscriber) {
        let name = subscriber.name;
        self.history
            .borrow_mut()
            .relayed
            .entry(name.clone())
            .or_default();
        while let Some(uri) = subscriber.uris.next().await {
            let mut history = self.history.borrow_mut();
            history.relayed.get_mut(&name).unwrap().awaited.remove(&uri);
        }
        self.history
            .borrow_mut()
            .relayed
            .get_mut(&name)
            .unwrap()
            .is_closed = true;
    }

    /// Gives the relayed subscribers this long to hear of what has been published.
    pub async fn wait_for_relayed(&self, time_limit: Duration) {
        let have_heard = async || {
            let history = self.history.borrow();
            let mut all = history.relayed.values();
            all.all(|relayed| relayed.awaited.is_empty() || relayed.is_closed)
        };
        let _ = tokio::time::timeout(time_limit, until("the updates", have_heard)).await;
        for relayed in self.history.borrow_mut().relayed.values_mut() {
            relayed.missed.extend(std::mem::take(&mut relayed.awaited));
        }
    }

    pub async fn upload(&self, server: &str, is_over: &Cell<bool>) {
        for index in (0..).take_while(|_| !is_over.get()) {
            let route = format!("{server}/plugins/p{index}");
            let component = tiny_component(&format!("t{index}"), index);
            if let Some(plugin) = answered(self.admin(Method::PUT, &route).body(component)).await {
                self.history
                    .borrow_mut()
                    .uploads
                    .insert(route, plugin["digest"].clone());
            }
            self.pause(100).await;
        }
    }

    pub async fn listen(&self, subscriber: &Mcp, uris: &[String]) -> Events {
        let params = json!({"notifications": {"resourceSubscriptions": uris}});
        eventually("a stream", async || {
            let mut events = Events::try_open(
                self.anywhere(subscriber)
                    .asking("subscriptions/listen", params.clone()),
            )
            .await?;
            events.try_next().await.map(|_| events)
        })
        .await
    }

    /// Subscriber 0 listens again as soon as it can, and subscriber 1 only when all is published.
    pub async fn keep_listening(
        &self,
        index: usize,
        subscriber: &Mcp,
        mut events: Events,
        uris: &[String],
        is_published: &Cell<bool>,
        time_limit: Duration,
    ) {
        let published = || until("all to be published", async || is_published.get());
        let listening = async {
            while !uris
                .iter()
                .all(|uri| self.history.borrow().heard[index].contains(uri))
            {
                // A node that drains ends the stream with a result.
                let message = events.try_next().await.unwrap_or_default();
                match message["params"]["uri"].as_str() {
                    Some(uri) => _ = self.history.borrow_mut().heard[index].insert(uri.to_owned()),
                    None => {
                        if index == 1 {
                            published().await;
                        }
                        events = self.listen(subscriber, uris).await;
                    }
                }
            }
        };
        tokio::select! {
            () = listening => {}
            () = async { published().await; tokio::time::sleep(time_limit).await } => {}
        }
    }

    pub async fn look_at_everything(&self) {
        let ids: Vec<_> = self.history.borrow().tasks.keys().cloned().collect();
        let mut pauses_left = 1000;
        for id in ids {
            while !self.look_at_task(&id).await && pauses_left > 0 {
                pauses_left -= 1;
                self.pause(100).await;
            }
        }
        let routes: Vec<_> = self.history.borrow().uploads.keys().cloned().collect();
        for route in routes {
            let component = self.admin(Method::GET, &format!("{route}/versions/1/component"));
            let digest =
                berth::internals::digest(&component.send().await.unwrap().bytes().await.unwrap());
            self.history
                .borrow_mut()
                .found_uploads
                .insert(route, digest.into());
        }
    }
}
