//! Staged versions: which callers get a plugin's new version before it is promoted.

use std::sync::Arc;

use super::{
    release::Release,
    snapshot::{Plugin, Server},
};
use crate::access::{Principal, sha256};

pub struct StagedRelease {
    pub release: Arc<Release>,
    /// The percentage of callers that it takes.
    pub percent: i64,
}

/// Which versions of a server's plugins a caller gets.
#[derive(Clone, Copy)]
pub enum Track {
    Active,
    /// The staged version of the plugin that has one, and the others' active ones.
    Staged,
}

/// The one plugin of a server that has a staged version.
#[derive(Clone, Copy, PartialEq)]
pub struct Rollout {
    pub plugin_id: i64,
    percent: i64,
}

impl Rollout {
    pub(super) fn of(plugin: &Plugin) -> Option<Self> {
        let percent = plugin.staged.as_ref()?.percent;
        Some(Self {
            plugin_id: plugin.id,
            percent,
        })
    }

    /// A principal keeps its number from 0 to 99, so raising the percentage only adds callers.
    fn includes(&self, principal: &Principal) -> bool {
        let [high, low, ..] = sha256(format!("{} {}", self.plugin_id, principal.id).as_bytes());
        i64::from(u16::from_be_bytes([high, low]) % 100) < self.percent
    }
}

impl Server {
    pub(super) fn track_of(&self, principal: &Principal) -> Track {
        match self.rollout {
            Some(rollout) if rollout.includes(principal) => Track::Staged,
            _ => Track::Active,
        }
    }
}

impl Track {
    /// One release of each plugin that has any.
    pub fn releases<'a>(self, plugins: impl Iterator<Item = &'a Arc<Plugin>>) -> Vec<Arc<Release>> {
        let release = |plugin: &Arc<Plugin>| match (self, &plugin.staged) {
            (Self::Staged, Some(staged)) => Some(staged.release.clone()),
            _ => plugin.active.clone(),
        };
        plugins.filter_map(release).collect()
    }
}
