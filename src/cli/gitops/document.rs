//! One TOML file, and the reading of its tables. Every error names its line.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{catalog::check_name, protocol::Invalid};

pub struct Document {
    path: PathBuf,
    text: String,
}

pub type Table<'a> = Spanned<DeTable<'a>>;

impl Document {
    pub fn read(path: PathBuf) -> Result<Self> {
        let text = std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        // The library keeps a CR in a string of several lines, so checkouts of one file would differ.
        let text = text.replace("\r\n", "\n");
        Ok(Self { path, text })
    }

    /// Where the paths in it start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn parse(&self) -> Result<Table<'_>> {
        DeTable::parse(&self.text)
            .map_err(|error| self.fault(error.span().unwrap_or_default(), error.message()))
    }

    pub fn place(&self, span: Range<usize>) -> String {
        format!(
            "{}:{}",
            self.path.display(),
            self.text[..span.start].matches('\n').count() + 1
        )
    }

    pub fn fault(&self, span: Range<usize>, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {message}", self.place(span))
    }

    pub fn table<'a>(
        &self,
        value: Spanned<DeValue<'a>>,
        key: &Spanned<toml::de::DeString>,
    ) -> Result<Table<'a>> {
        match value.into_inner() {
            DeValue::Table(table) => Ok(Spanned::new(key.span(), table)),
            other => Err(self.fault(
                key.span(),
                format!("`{key}` must be a table, not {}", other.type_str()),
            )),
        }
    }

    /// Takes a table of named tables out of `parent`.
    pub fn children<'a>(
        &self,
        parent: &mut Table<'a>,
        key: &str,
    ) -> Result<Vec<(String, Table<'a>)>> {
        let Some((key, value)) = parent.get_mut().remove_entry(key) else {
            return Ok(Vec::new());
        };
        let named = self
            .table(value, &key)?
            .into_inner()
            .into_iter()
            .map(|(name, child)| {
                check_name(name.get_ref()).map_err(|error| self.fault(name.span(), error))?;
                Ok((name.get_ref().to_string(), self.table(child, &name)?))
            });
        named.collect()
    }

    pub fn value<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        let span = value.span();
        T::deserialize(value.into_deserializer())
            .map_err(|error| self.fault(error.span().unwrap_or(span), error.message()))
    }

    pub fn settings<T: DeserializeOwned>(
        &self,
        table: Table,
        check: impl Fn(&T) -> Result<(), Invalid>,
    ) -> Result<T> {
        let span = table.span();
        let settings = self.value(Spanned::new(
            span.clone(),
            DeValue::Table(table.into_inner()),
        ))?;
        check(&settings)
            .map(|()| settings)
            .map_err(|error| self.fault(span, error))
    }
}
