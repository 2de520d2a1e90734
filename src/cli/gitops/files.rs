//! Finds the files that `berth apply` takes, and joins what they want.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use walkdir::WalkDir;

use super::{
    document::{Document, Table},
    selection::Selection,
    state::{Plugin, Server, Stated, Tenant, Tenants},
};
use crate::{
    access::digest,
    catalog::{PluginSettings, Policy, ServerSettings, TenantSettings},
    cli::{
        component::{is_url, load},
        signature,
    },
};

#[derive(Default)]
pub struct Wanted {
    /// Without one, the daemon's stays.
    pub default_policy: Option<Policy>,
    pub tenants: Tenants,
}

/// What lies outside the selection is not checked, and its components are not read.
pub async fn read(paths: &[PathBuf], selection: &Selection) -> Result<Wanted> {
    let mut reader = Reader {
        selection,
        places: HashMap::new(),
        sources: HashMap::new(),
    };
    let mut wanted = Wanted::default();
    let mut seen = HashSet::new();
    for path in paths {
        for file in files_at(path)? {
            // A pipe has no other name.
            if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                reader.add(&Document::read(file)?, &mut wanted).await?;
            }
        }
    }
    reader.check_filters(&wanted.tenants)?;
    Ok(wanted)
}

/// The file itself, or the TOML files under a folder, less the hidden ones.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        // Going on without a file could have --prune delete what it holds.
        let entry = entry.with_context(|| format!("cannot read all of {}", path.display()))?;
        let extension = entry.path().extension().unwrap_or_default();
        if extension.eq_ignore_ascii_case("toml") && !entry.file_type().is_dir() {
            files.push(entry.into_path());
        }
    }
    ensure!(!files.is_empty(), "{} has no .toml files", path.display());
    Ok(files)
}

struct Reader<'a> {
    selection: &'a Selection,
    /// Where each thing is defined, by its names. The default policy has none.
    places: HashMap<Vec<String>, String>,
    /// Components and their digests, by path or reference.
    sources: HashMap<PathBuf, (Bytes, String)>,
}

impl Reader<'_> {
    fn define(&mut self, names: &[&str], place: String) -> Result<()> {
        let key = names.iter().map(|name| name.to_string()).collect();
        let Some(first) = self.places.insert(key, place.clone()) else {
            return Ok(());
        };
        let path = names.join("/");
        let thing = match names.len() {
            0 => "the default policy is".to_owned(),
            1 => format!("the settings of the tenant {path} are"),
            2 => format!("the settings of the server {path} are"),
            _ => format!("the plugin {path} is"),
        };
        bail!("{place}: {thing} also defined at {first}")
    }

    async fn add(&mut self, file: &Document, wanted: &mut Wanted) -> Result<()> {
        let mut root = file.parse()?;
        let tenants = file.children(&mut root, "tenants")?;
        if let Some((key, value)) = root.get_mut().remove_entry("policy")
            && self.selection.tenant().is_none()
        {
            self.define(&[], file.place(key.span()))?;
            let table = file.table(value, &key)?;
            wanted.default_policy = Some(file.settings(table, Policy::check_as_default)?);
        }
        if let Some((key, _)) = root.get_ref().iter().next() {
            let fault = format!("unknown key `{key}`, expected `tenants` or `policy`");
            return Err(file.fault(key.span(), fault));
        }
        for (name, table) in tenants {
            if self.selection.has_tenant(&name) {
                let tenant = wanted.tenants.entry(name.clone()).or_default();
                self.add_tenant(file, &name, table, tenant).await?;
            }
        }
        Ok(())
    }

    async fn add_tenant(
        &mut self,
        file: &Document,
        name: &str,
        mut table: Table<'_>,
        tenant: &mut Tenant,
    ) -> Result<()> {
        let servers = file.children(&mut table, "servers")?;
        let place = file.place(table.span());
        if !table.get_ref().is_empty() {
            let keys = table.get_ref().keys();
            let policy = table.get_ref().get("policy");
            tenant.stated = Stated {
                place: place.clone(),
                keys: keys.map(ToString::to_string).collect(),
                suspension: policy.is_some_and(|one| one.get_ref().get("suspended").is_some()),
            };
            tenant.settings = file.settings(table, TenantSettings::check)?;
            self.define(&[name], place)?;
        } else if tenant.stated.place.is_empty() {
            tenant.stated.place = place;
        }
        for (server_name, table) in servers {
            if self.selection.has_server(&server_name) {
                let server = tenant.servers.entry(server_name.clone()).or_default();
                self.add_server(file, [name, &server_name], table, server)
                    .await?;
            }
        }
        Ok(())
    }

    async fn add_server(
        &mut self,
        file: &Document,
        [tenant, name]: [&str; 2],
        mut table: Table<'_>,
        server: &mut Server,
    ) -> Result<()> {
        let plugins = file.children(&mut table, "plugins")?;
        if !table.get_ref().is_empty() {
            let place = file.place(table.span());
            server.settings = file.settings(table, ServerSettings::check)?;
            self.define(&[tenant, name], place)?;
        }
        for (plugin_name, table) in plugins {
            self.define(&[tenant, name, &plugin_name], file.place(table.span()))?;
            let plugin = self.plugin(file, table).await?;
            server.plugins.insert(plugin_name, plugin);
        }
        Ok(())
    }

    async fn plugin(&mut self, file: &Document, mut table: Table<'_>) -> Result<Plugin> {
        let source = table.get_mut().remove("source");
        let signature = table.get_mut().remove("signature");
        let mut plugin = Plugin {
            settings: file.settings(table, PluginSettings::check)?,
            ..Plugin::default()
        };
        if let Some(signature) = signature {
            let place = file.place(signature.span());
            let text: String = file.value(signature)?;
            let signature = signature::parse_or_read(&text, file.folder());
            plugin.signature = Some(signature.context(place)?);
        }
        if let Some(source) = source {
            let place = file.place(source.span());
            let source: String = file.value(source)?;
            let loaded = self.load(&source, file.folder()).await;
            let (component, digest) = loaded.with_context(|| place.clone())?;
            plugin.component = Some((component, place));
            plugin.digest = Some(digest);
        }
        Ok(plugin)
    }

    /// A source that many plugins name is read once, so a tag means the same to them all.
    async fn load(&mut self, source: &str, folder: &Path) -> Result<(Bytes, String)> {
        let file = folder.join(source).canonicalize();
        let key = match file {
            _ if source.starts_with("oci://") || is_url(source) => source.into(),
            Ok(file) => file,
            Err(_) => folder.join(source),
        };
        if !self.sources.contains_key(&key) {
            let component = load(source, folder).await?;
            let digest = digest(&component);
            self.sources.insert(key.clone(), (component, digest));
        }
        Ok(self.sources[&key].clone())
    }

    /// A server's filter may be defined in another file than the server.
    fn check_filters(&self, tenants: &Tenants) -> Result<()> {
        for (tenant_name, tenant) in tenants {
            for (name, server) in &tenant.servers {
                let mut filters = server.settings.filters.iter();
                if let Some(filter) = filters.find(|one| !server.plugins.contains_key(*one)) {
                    let place = &self.places[&vec![tenant_name.clone(), name.clone()]];
                    bail!("{place}: the filter {filter} is not among the server's plugins");
                }
            }
        }
        Ok(())
    }
}
