//! The sessions in which calls run: one for each principal and set of capabilities.
//!
//! Instances come and go without notice, so sessions are recorded in the key-value state, where all
//! instances find them. That record is a fixed number of small groups, chosen by a hash of the owner.
//! When a group is full, its oldest session is ended. An instance remembers the sessions that it has
//! used, so most calls read nothing.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
};

use serde::{Deserialize, Serialize};

use crate::{
    berth::plugin::{host, kv},
    error::{Error, Result},
    json::{Members, to_text},
    session::{self, Session},
    wire::Connection,
};

const MAX_SESSIONS: &str = "max_sessions";
const DEFAULT_MAX_SESSIONS: u64 = 4096;
const GROUP_SIZE: u64 = 8;
const MAX_REMEMBERED: usize = 1024;
/// The members of `host::caller` that tell principals apart.
const IDENTITY: [&str; 4] = ["kind", "id", "issuer", "tenant"];

thread_local! {
    static REMEMBERED: RefCell<BTreeMap<Owner, Session>> = const { RefCell::new(BTreeMap::new()) };
}

/// Who may use a session. A plugin's versions share its state, and may have different URLs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Owner {
    principal: String,
    capabilities: String,
    url: String,
}

#[derive(Serialize, Deserialize)]
struct Recorded {
    owner: Owner,
    session: Session,
}

/// Runs `send` in the caller's session. If the server no longer knows that session then it has not
/// run the request, and `send` runs again in another.
pub fn with_session<'a, T>(
    server: &Connection<'a>,
    capabilities: String,
    send: impl Fn(&Connection) -> Result<T>,
) -> Result<(Connection<'a>, T)> {
    let caller = host::caller();
    let caller = Members::of(&caller);
    let identity = IDENTITY.map(|name| caller.get(name).unwrap_or_default());
    let owner = Owner {
        principal: identity.join(","),
        capabilities,
        url: server.url.to_owned(),
    };
    let mut session = match REMEMBERED.with_borrow(|known| known.get(&owner).cloned()) {
        Some(session) => session,
        None => find_or_open(server, &owner, None)?,
    };
    // The remembered session may be lost, and so may the recorded one.
    let mut renewals_left = 2;
    loop {
        let connection = server.in_session(session);
        match send(&connection) {
            Err(Error::SessionLost) if renewals_left > 0 => renewals_left -= 1,
            sent => return sent.map(|output| (connection, output)),
        }
        session = find_or_open(server, &owner, connection.session.as_ref())?;
    }
}

fn find_or_open(server: &Connection, owner: &Owner, lost: Option<&Session>) -> Result<Session> {
    let mut group = Group::of(owner)?;
    let session = match group.find(owner, lost) {
        Some(session) => session,
        None => group.record(server, owner, lost, open(server, owner)?)?,
    };
    REMEMBERED.with_borrow_mut(|known| {
        if known.len() == MAX_REMEMBERED {
            known.pop_first();
        }
        known.insert(owner.clone(), session.clone());
    });
    Ok(session)
}

fn open(server: &Connection, owner: &Owner) -> Result<Session> {
    let (connection, result) = session::open(server, &owner.capabilities)?;
    let offered = Members::of(&result).object("capabilities");
    let has_logging = offered.is_some_and(|offered| offered.get("logging").is_some());
    if has_logging {
        // The host gives each caller only the levels that it asked for. Calls work without this.
        let _ = connection.fetch("logging/setLevel", r#"{"level":"debug"}"#);
    }
    Ok(connection.session.unwrap_or_default())
}

/// One entry of the key-value state.
struct Group {
    key: String,
    capacity: usize,
    version: Option<u64>,
    /// The oldest comes first.
    sessions: Vec<Recorded>,
}

impl Group {
    fn of(owner: &Owner) -> Result<Self> {
        let max_sessions = max_sessions()?;
        let groups = max_sessions.div_ceil(GROUP_SIZE);
        let mut hasher = DefaultHasher::new();
        hasher.write(owner.principal.as_bytes());
        hasher.write(owner.capabilities.as_bytes());
        let mut group = Self {
            key: format!("sessions/{}", hasher.finish() % groups),
            capacity: (max_sessions / groups) as usize,
            version: None,
            sessions: Vec::new(),
        };
        group.load();
        Ok(group)
    }

    fn load(&mut self) {
        let entry = kv::get(&self.key);
        self.version = entry.as_ref().map(|entry| entry.version);
        let sessions = entry.and_then(|entry| serde_json::from_slice(&entry.value).ok());
        self.sessions = sessions.unwrap_or_default();
    }

    fn find(&self, owner: &Owner, lost: Option<&Session>) -> Option<Session> {
        let found = self.sessions.iter().find(|other| other.owner == *owner)?;
        Some(found.session.clone()).filter(|session| Some(session) != lost)
    }

    /// Returns the session to use, which is another if another instance was quicker.
    fn record(
        &mut self,
        server: &Connection,
        owner: &Owner,
        lost: Option<&Session>,
        opened: Session,
    ) -> Result<Session> {
        let end = |session| server.in_session(session).end_session();
        loop {
            self.sessions.retain(|other| other.owner != *owner);
            self.sessions.push(Recorded {
                owner: owner.clone(),
                session: opened.clone(),
            });
            let excess = self.sessions.len().saturating_sub(self.capacity);
            let evicted: Vec<_> = self.sessions.drain(..excess).collect();
            let value = to_text(&self.sessions);
            match kv::compare_and_swap(&self.key, self.version, value.as_bytes(), None) {
                Ok(_) => {
                    // The credential is for this URL only.
                    let here = evicted.into_iter().filter(|old| old.owner.url == owner.url);
                    here.for_each(|old| end(old.session));
                    return Ok(opened);
                }
                Err(kv::WriteError::OverLimit(limit)) => {
                    end(opened);
                    let message = format!("a session could not be recorded: {limit}");
                    return Err(Error::Local(message));
                }
                Err(kv::WriteError::Conflict) => self.load(),
            }
            if let Some(other) = self.find(owner, lost) {
                if other != opened {
                    end(opened);
                }
                return Ok(other);
            }
        }
    }
}

pub fn max_sessions() -> Result<u64> {
    let Some(text) = host::config(MAX_SESSIONS) else {
        return Ok(DEFAULT_MAX_SESSIONS);
    };
    let count = text.trim().parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| {
        Error::Local(format!(
            "the config value {MAX_SESSIONS} must be a whole number above 0"
        ))
    })
}
