//! Reads from a Rust file what it imports, and the names and fields that it uses.

use std::collections::BTreeSet;

use syn::visit::{self, Visit};

use crate::support::*;

#[derive(Default)]
pub struct Source {
    /// From `src/`, like `store/kv.rs`.
    pub file: String,
    /// Every path that it writes. Those into this crate start with `crate::`.
    pub paths: BTreeSet<String>,
    /// Every identifier, and with a dot in front, every field that it reads.
    pub names: BTreeSet<String>,
    children: BTreeSet<String>,
}

impl Source {
    pub fn all() -> Vec<Self> {
        let folder = root().join("src");
        let mut sources = Vec::new();
        for path in files_under(&folder) {
            let file = path.strip_prefix(&folder).unwrap().to_str().unwrap();
            if file.ends_with(".rs") && file != "lib.rs" && file != "main.rs" {
                sources.push(Self::parse(file, &read_in_repository(&path)));
            }
        }
        sources
    }

    pub fn parse(file: &str, text: &str) -> Self {
        let syntax = syn::parse_file(text).unwrap();
        let mut source = Self {
            file: file.to_owned(),
            ..Self::default()
        };
        for item in &syntax.items {
            if let syn::Item::Mod(child) = item {
                source.children.insert(child.ident.to_string());
            }
        }
        source.visit_file(&syntax);
        source
    }

    /// Like `crate::store::kv`.
    pub fn module(&self) -> String {
        let path = self.file.trim_end_matches(".rs").trim_end_matches("/mod");
        format!("crate::{}", path.replace('/', "::"))
    }

    /// The module at the top of the crate that it belongs to.
    pub fn layer(&self) -> &str {
        self.file.split(['/', '.']).next().unwrap()
    }

    /// Whether it writes this path, or one that leads through it.
    pub fn uses(&self, path: &str) -> bool {
        self.paths.iter().any(|used| is_within(used, path))
    }

    fn add_path(&mut self, path: &str) {
        let mut base = self.module();
        let mut rest = path;
        let first = path.split("::").next().unwrap();
        if !["self", "super"].contains(&first) && !self.children.contains(first) {
            self.paths.insert(path.to_owned());
            return;
        }
        while let Some(after) = rest.strip_prefix("super::") {
            base.truncate(base.rfind("::").unwrap());
            rest = after;
        }
        let rest = rest.trim_start_matches("self::");
        self.paths.insert(format!("{base}::{rest}"));
    }

    fn add_imports(&mut self, prefix: &str, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                self.add_imports(&format!("{prefix}{}::", path.ident), &path.tree)
            }
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_imports(prefix, tree);
                }
            }
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.add_path(format!("{prefix}{ident}").trim_end_matches("::self"));
            }
            syn::UseTree::Glob(_) => self.add_path(&format!("{prefix}*")),
        }
    }
}

pub fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

impl Visit<'_> for Source {
    /// The only modules that are written inline are tests, which may use anything.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    /// The `super` of `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_imports("", &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Vec<_> = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        if segments.len() > 1 {
            self.add_path(&segments.join("::"));
        }
        visit::visit_path(self, path);
    }

    fn visit_ident(&mut self, ident: &syn::Ident) {
        self.names.insert(ident.to_string());
    }

    fn visit_expr_field(&mut self, field: &syn::ExprField) {
        if let syn::Member::Named(name) = &field.member {
            self.names.insert(format!(".{name}"));
        }
        visit::visit_expr_field(self, field);
    }

    /// A macro's body has no syntax tree, so its words are read as text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        for word in text.split(|next: char| !next.is_alphanumeric() && !"_:".contains(next)) {
            self.names.extend(word.split("::").map(str::to_owned));
            if word.contains("::") {
                self.add_path(word);
            }
        }
        visit::visit_macro(self, call);
    }
}
