//! The old and new values that an audit record keeps of a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::resource::State;
use crate::protocol::json::{clip, to_text};

/// How much of a change a record keeps.
#[derive(Clone, Copy)]
pub(super) struct Room {
    settings: usize,
    value_bytes: usize,
}

pub(super) const FULL: Room = Room {
    settings: 100,
    value_bytes: 32 << 10,
};
pub(super) const BRIEF: Room = Room {
    settings: 4,
    value_bytes: 128,
};
const MAX_NAME_BYTES: usize = 128;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// Its path, like `limits.weight`.
    setting: String,
    /// `null` if it was not set. A value that is too large is given as its size.
    old: Value,
    new: Value,
}

/// A JSON list of `Difference`s. A state is `None` before a creation, and after a deletion.
pub(super) fn describe(before: Option<&State>, after: Option<&State>, room: Room) -> String {
    let differences = match (before, after) {
        (Some(before), Some(after)) => between(&before.values, &after.values),
        (None, Some(created)) => unusual(created, |value| (Value::Null, value)),
        (Some(deleted), None) => unusual(deleted, |value| (value, Value::Null)),
        (None, None) => Vec::new(),
    };
    to_text(&shorten(differences, room))
}

/// The values that are not at their defaults. `place` makes the old and the new value of each.
fn unusual(state: &State, place: fn(Value) -> (Value, Value)) -> Vec<Difference> {
    let mut differences = between(&(state.defaults)(), &state.values);
    for difference in &mut differences {
        (difference.old, difference.new) = place(difference.new.take());
    }
    differences
}

fn between(before: &Value, after: &Value) -> Vec<Difference> {
    let mut pairs = BTreeMap::<String, (Value, Value)>::new();
    visit_leaves("", before, &mut |path, value| {
        pairs.entry(path.to_owned()).or_default().0 = value.clone();
    });
    visit_leaves("", after, &mut |path, value| {
        pairs.entry(path.to_owned()).or_default().1 = value.clone();
    });
    let changed = pairs.into_iter().filter(|(_, (old, new))| old != new);
    changed
        .map(|(setting, (old, new))| Difference { setting, old, new })
        .collect()
}

/// A list is one leaf.
fn visit_leaves(path: &str, value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    let Some(members) = value.as_object() else {
        return visit(path, value);
    };
    let dot = if path.is_empty() { "" } else { "." };
    for (name, member) in members {
        visit_leaves(&format!("{path}{dot}{name}"), member, visit);
    }
}

/// Keeps the small values first, so that a long text cannot push a change of `auth` out.
fn shorten(mut differences: Vec<Difference>, room: Room) -> Vec<Difference> {
    if differences.len() > room.settings {
        // The settings that can be so many are members of a map, like `config`.
        differences.sort_by_key(|difference| difference.setting.matches('.').count());
        let further = differences.split_off(room.settings).len();
        differences.push(Difference {
            setting: "(further settings)".into(),
            old: Value::Null,
            new: further.into(),
        });
    }
    let mut values = Vec::new();
    for Difference { setting, old, new } in &mut differences {
        *setting = clip(setting, MAX_NAME_BYTES).to_owned();
        values.extend([old, new].map(|value| (to_text(value).len(), value)));
    }
    values.sort_by_key(|(bytes, _)| *bytes);
    let mut total = 0;
    for (bytes, value) in values {
        total += bytes;
        if total > room.value_bytes {
            *value = format!("({bytes} bytes)").into();
        }
    }
    differences
}
