//! WIT doc comments, from a component's `package-docs` section.

use serde_json::{Map, Value};
use wasmparser::{Parser, Payload};

#[derive(Default)]
pub(super) struct Docs {
    /// The worlds, and the interfaces with their names.
    scopes: Vec<(Option<String>, Value)>,
}

impl Docs {
    /// The section is a version byte and then JSON. Without it there are no descriptions.
    pub fn read(component: &[u8]) -> Self {
        let section = Parser::new(0)
            .parse_all(component)
            .filter_map(|payload| match payload {
                Ok(Payload::CustomSection(section)) if section.name() == "package-docs" => {
                    section.data().get(1..)
                }
                _ => None,
            });
        let package: Value = section
            .last()
            .and_then(|json| serde_json::from_slice(json).ok())
            .unwrap_or_default();
        let named = |scopes: &Value| scopes.as_object().cloned().unwrap_or_default().into_iter();
        let mut scopes: Vec<_> = named(&package["interfaces"])
            .map(|(name, scope)| (Some(name), scope))
            .collect();
        for (_, world) in named(&package["worlds"]) {
            let inline = named(&world["interface_exports"]).chain(named(&world["interfaces"]));
            scopes.extend(inline.map(|(name, scope)| (Some(name), scope)));
            scopes.push((None, world));
        }
        Self { scopes }
    }

    pub fn of_function(&self, interface: Option<&str>, name: &str) -> Option<&str> {
        let scopes = self
            .scopes
            .iter()
            .filter(|(scope, _)| scope.as_deref() == interface);
        let mut entries =
            scopes.flat_map(|(_, scope)| [&scope["func_exports"][name], &scope["funcs"][name]]);
        entries.find_map(|entry| entry.as_str().or(entry["docs"].as_str()))
    }

    /// Compiled types have no names, so this takes the documented type with the most members that
    /// are all among `names`.
    pub fn of_members(&self, names: &[&str]) -> Option<&Map<String, Value>> {
        let types = self
            .scopes
            .iter()
            .filter_map(|(_, scope)| scope["types"].as_object())
            .flat_map(Map::values);
        let described = types.filter_map(|ty| ty["items"].as_object());
        described
            .filter(|items| items.keys().all(|item| names.contains(&item.as_str())))
            .max_by_key(|items| items.len())
    }
}

/// The component with the doc comments of the WIT at `path` added, since toolchains leave them out.
pub fn with_wit_docs(component: &[u8], path: &std::path::Path) -> anyhow::Result<Vec<u8>> {
    use wasm_encoder::ComponentSection;
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve.push_path(path)?;
    let data = wit_parser::PackageMetadata::extract(&resolve, package)
        .encode()?
        .into();
    let mut documented = component.to_vec();
    wasm_encoder::CustomSection {
        name: wit_parser::PackageMetadata::SECTION_NAME.into(),
        data,
    }
    .append_to_component(&mut documented);
    Ok(documented)
}
