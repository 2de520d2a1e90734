//! Pages through the server's lists, within bounds.

use std::collections::BTreeSet;

use serde_json::value::RawValue;

use super::discovery::Server;
use crate::{
    error::{Error, Result, code},
    json::{Members, Object},
};

const MAX_PAGES: usize = 1000;
const MAX_LISTED: usize = 100_000;
/// Of all the results together. A manifest may not be larger.
const MAX_BYTES: usize = 16 << 20;

pub struct Lists<'a> {
    server: &'a Server<'a>,
    bytes: usize,
}

impl<'a> Lists<'a> {
    pub fn new(server: &'a Server<'a>) -> Self {
        Self { server, bytes: 0 }
    }

    /// The JSON of each item. A failure is never taken for an empty list, which would be a change.
    pub fn read(&mut self, method: &str, member: &str) -> Result<Vec<String>> {
        let mut items = Vec::new();
        let mut cursors = BTreeSet::new();
        let mut params = Object::new();
        loop {
            let page = match self.fetch(method, params) {
                // A server need not have every list of a capability.
                Err(error) if cursors.is_empty() && is_unknown_method(&error) => {
                    return Ok(items);
                }
                Err(error) => return Err(Error::Local(format!("{method} failed: {error}"))),
                Ok(page) => page,
            };
            let page = Members::of(&page);
            // Some languages write an empty list as null.
            let listed = page.iter().find(|(key, _)| *key == member);
            let listed = listed.and_then(|(_, list)| serde_json::from_str(list).ok());
            let listed: Option<Vec<&RawValue>> = listed
                .ok_or_else(|| Error::Protocol(format!("answered {method} with no {member}")))?;
            let listed = listed.unwrap_or_default();
            if items.len() + listed.len() > MAX_LISTED {
                return Err(Error::Protocol(format!("lists over {MAX_LISTED} {member}")));
            }
            items.extend(listed.iter().map(|item| item.get().to_owned()));

            let Some(cursor) = page.string("nextCursor").filter(|text| !text.is_empty()) else {
                return Ok(items);
            };
            params = Object::new();
            params.add_string("cursor", &cursor);
            if !cursors.insert(cursor.into_owned()) {
                return Err(Error::Protocol(format!("repeats a cursor of {method}")));
            }
            if cursors.len() == MAX_PAGES {
                let what = format!("has over {MAX_PAGES} pages of {method}");
                return Err(Error::Protocol(what));
            }
        }
    }

    /// A result that counts towards the manifest's size.
    fn fetch(&mut self, method: &str, params: Object) -> Result<String> {
        let result = self.server.fetch(method, params)?;
        self.bytes += result.len();
        if self.bytes > MAX_BYTES {
            let what = format!("has a catalog of over {} MiB", MAX_BYTES >> 20);
            return Err(Error::Protocol(what));
        }
        Ok(result)
    }
}

fn is_unknown_method(error: &Error) -> bool {
    matches!(error, Error::Rpc(failure) if failure.code == code::METHOD_NOT_FOUND)
}
