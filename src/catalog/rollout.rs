//! Which version of a plugin a caller gets: the active one, the staged one, or an earlier one that
//! stands in until this node has their code.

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

/// For each track, the release that is served in place of one whose code is not ready.
pub struct StandIns {
    pub active: Option<Arc<Release>>,
    pub staged: Option<Arc<Release>>,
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
        if let Some(wants_staged) = principal.wants_staged {
            return wants_staged;
        }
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
    pub const ALL: [Self; 2] = [Self::Active, Self::Staged];

    /// One release of each plugin that has any, as the store has them.
    pub fn releases<'a>(self, plugins: impl Iterator<Item = &'a Arc<Plugin>>) -> Vec<Arc<Release>> {
        let releases = plugins.filter_map(|plugin| plugin.release(self));
        releases.cloned().collect()
    }
}

impl Plugin {
    pub(super) fn release(&self, track: Track) -> Option<&Arc<Release>> {
        match (track, &self.staged) {
            (Track::Staged, Some(staged)) => Some(&staged.release),
            _ => self.active.as_ref(),
        }
    }

    pub(super) fn stand_in(&self, track: Track) -> Option<&Arc<Release>> {
        let stand_ins = self.stand_ins.as_ref()?;
        match track {
            Track::Active => stand_ins.active.as_ref(),
            Track::Staged => stand_ins.staged.as_ref(),
        }
    }

    /// The release that this node runs for a track's callers.
    pub(super) fn served(&self, track: Track) -> Option<&Arc<Release>> {
        self.stand_in(track).or_else(|| self.release(track))
    }

    pub(super) fn all_served(&self) -> impl Iterator<Item = &Arc<Release>> {
        Track::ALL
            .into_iter()
            .filter_map(|track| self.served(track))
    }

    /// Its releases, and then those that it serves. A release may come more than once.
    pub(super) fn releases_and_stand_ins(&self) -> impl Iterator<Item = &Arc<Release>> {
        self.releases().chain(self.all_served())
    }

    /// Whether a release has become ready for which another still stands in.
    pub(super) fn can_switch_over(&self) -> bool {
        Track::ALL.into_iter().any(|track| {
            self.stand_in(track).is_some() && self.release(track).is_some_and(|new| new.is_ready())
        })
    }
}
