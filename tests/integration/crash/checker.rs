//! Judges what the clients were told. It knows nothing of the daemon.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

#[derive(Default)]
pub struct History {
    /// By id.
    pub tasks: BTreeMap<String, Task>,
    /// Each URI changes once.
    pub changes: BTreeSet<String>,
    pub heard: [BTreeSet<String>; 2],
    /// The subscribers that listen once, by name.
    pub relayed: BTreeMap<String, Relayed>,
    /// The changes of their resources. Those change again and again.
    pub relayed_changes: usize,
    /// Digests by route, as acknowledged, and as found at the end.
    pub uploads: BTreeMap<String, Value>,
    pub found_uploads: BTreeMap<String, Value>,
}

#[derive(Default)]
pub struct Relayed {
    /// The URIs that it has not heard of since their latest change was asked for.
    pub awaited: BTreeSet<String>,
    /// Those that it still had not, long after the change was acknowledged.
    pub missed: Vec<String>,
    pub is_closed: bool,
}

pub struct Task {
    pub expected_text: String,
    /// Whether a crash in its step is to fail it, since it may not run twice.
    pub may_be_cut_off: bool,
    /// Every answer to `tasks/get`, in order.
    pub seen: Vec<Value>,
}

pub fn violations(history: &History) -> Vec<String> {
    let tasks = history
        .tasks
        .iter()
        .filter_map(|(id, task)| Some(format!("task {id} {}", fault_of(task)?)));
    let unheard = history
        .heard
        .iter()
        .enumerate()
        .flat_map(|(subscriber, heard)| {
            history
                .changes
                .difference(heard)
                .map(move |uri| format!("subscriber {subscriber} never heard of {uri}"))
        });
    let lost = history
        .uploads
        .iter()
        .filter(|(route, digest)| history.found_uploads.get(*route) != Some(digest));
    let relayed = history.relayed.iter().flat_map(|(name, relayed)| {
        let closed = relayed
            .is_closed
            .then(|| format!("the stream of {name} was closed"));
        let missed = relayed.missed.iter();
        missed
            .map(move |uri| format!("{name} missed a change of {uri}"))
            .chain(closed)
    });
    tasks
        .chain(unheard)
        .chain(relayed)
        .chain(lost.map(|(route, _)| format!("the upload to {route} is lost")))
        .collect()
}

fn fault_of(task: &Task) -> Option<String> {
    let mut settled = task
        .seen
        .iter()
        .skip_while(|answer| answer["result"]["status"] == "working");
    let Some(first) = settled.next() else {
        return Some("never ended".into());
    };
    if let Some(later) = settled.find(|later| later["result"] != first["result"]) {
        return Some(format!("went from {first} to {later}"));
    }
    let ending = &first["result"];
    let is_right = ending["status"] == "completed"
        && ending["result"]["content"][0]["text"] == task.expected_text.as_str();
    let was_cut_off = task.may_be_cut_off
        && ending["status"] == "failed"
        && ending["error"]["message"].to_string().contains("cut off");
    (!is_right && !was_cut_off).then(|| format!("ended as {first}"))
}
