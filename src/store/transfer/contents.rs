//! The one form in which a row of either database is digested: that of Postgres's binary `COPY`.

use std::fmt;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};

/// What a table holds.
#[derive(Default, PartialEq)]
pub struct Contents {
    pub rows: u64,
    pub bytes: u64,
    /// The sum of the rows' digests. It does not depend on their order, so neither database sorts.
    pub digest: u128,
}

impl Contents {
    pub(super) fn add(&mut self, row: &EncodedRow) {
        let hash = digest(&SHA256, &row.0);
        let first_half = hash.as_ref().first_chunk().expect("it has 32 bytes");
        self.rows += 1;
        self.bytes += row.0.len() as u64;
        self.digest = self.digest.wrapping_add(u128::from_be_bytes(*first_half));
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} rows with the digest {:032x}",
            self.rows, self.digest
        )
    }
}

/// The number of fields, and then each one's length and bytes.
pub(super) struct EncodedRow(pub Vec<u8>);

impl EncodedRow {
    pub fn new(fields: usize) -> Self {
        Self((fields as i16).to_be_bytes().into())
    }

    pub fn push_integer(&mut self, value: Option<i64>) -> Result<()> {
        let bytes = value.map(i64::to_be_bytes);
        self.push_bytes(bytes.as_ref().map(|bytes| &bytes[..]))
    }

    pub fn push_bytes(&mut self, value: Option<&[u8]>) -> Result<()> {
        let length = match value {
            Some(bytes) => i32::try_from(bytes.len()).context("a value is too large")?,
            None => -1,
        };
        self.0.extend(length.to_be_bytes());
        self.0.extend_from_slice(value.unwrap_or_default());
        Ok(())
    }
}
