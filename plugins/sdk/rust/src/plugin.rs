use serde_json::{Map, Value, json};

use crate::raw::{Failure, Outcome, Request};
use crate::{Context, Result};

/// What a plugin offers, declared by the function given to [`export!`](crate::export).
///
/// That function runs for the manifest and again for every step. In a step, declarations only compare
/// names, and the one that matches runs its handler on the spot. No table is built, so a new instance
/// has nothing to set up.
pub struct Plugin<'a> {
    mode: Mode<'a>,
}

enum Mode<'a> {
    Describe(&'a mut Map<String, Value>),
    Find {
        request: &'a Request,
        templates: bool,
    },
    Answered(Result<Outcome, Failure>),
}

impl<'a> Plugin<'a> {
    /// Text for the model on how to use this plugin.
    pub fn instructions(&mut self, text: &str) {
        self.set("instructions", || text.into());
    }

    /// Makes the plugin's config and secrets its environment variables, for `std::env` and the crates that use it.
    ///
    /// Without this call anywhere in the plugin, its environment is empty.
    pub fn use_environment(&mut self) {
        // The host looks for the import, which the linker keeps only if something refers to it.
        #[cfg(target_family = "wasm")]
        std::hint::black_box(crate::runtime::environment::variables as fn() -> _);
    }

    /// Whether this run builds the manifest. Lets a catalog that depends on stored state skip the look-up in steps.
    pub fn is_describing(&self) -> bool {
        matches!(self.mode, Mode::Describe(_))
    }

    pub(crate) fn manifest(declare: fn(&mut Plugin)) -> Map<String, Value> {
        let mut manifest = Map::new();
        declare(&mut Plugin {
            mode: Mode::Describe(&mut manifest),
        });
        manifest
    }

    pub(crate) fn dispatch(
        declare: fn(&mut Plugin),
        request: &Request,
    ) -> Option<Result<Outcome, Failure>> {
        let find = |templates| {
            let mut plugin = Plugin {
                mode: Mode::Find { request, templates },
            };
            declare(&mut plugin);
            match plugin.mode {
                Mode::Answered(answer) => Some(answer),
                _ => None,
            }
        };
        // Templates get a pass of their own, so that a fixed URI wins wherever it was declared.
        find(false).or_else(|| {
            if request.method == "resources/read" {
                find(true)
            } else {
                None
            }
        })
    }

    /// The unanswered request, if it is for `method`.
    pub(crate) fn request(&self, method: &str) -> Option<&'a Request> {
        match self.mode {
            Mode::Find {
                request,
                templates: false,
            } if request.method == method => Some(request),
            _ => None,
        }
    }

    pub(crate) fn request_for(&self, method: &str, name: &str) -> Option<&'a Request> {
        self.request(method).filter(|request| request.name == name)
    }

    /// The read that no fixed resource answered.
    pub(crate) fn template_request(&self) -> Option<&'a Request> {
        match self.mode {
            Mode::Find {
                request,
                templates: true,
            } => Some(request),
            _ => None,
        }
    }

    pub(crate) fn answer(
        &mut self,
        request: &Request,
        handler: impl FnOnce(&mut Context) -> Result<String>,
    ) {
        self.mode = Mode::Answered(Context::resume(request).and_then(|mut ctx| {
            let result = handler(&mut ctx);
            ctx.finish(result)
        }));
    }

    pub(crate) fn set(&mut self, key: &str, value: impl FnOnce() -> Value) {
        if let Mode::Describe(manifest) = &mut self.mode {
            manifest.insert(key.into(), value());
        }
    }

    /// Appends to one of the manifest's lists. In a step `item` is not called.
    pub(crate) fn push(&mut self, list: &str, item: impl FnOnce() -> Value) -> Option<&mut Value> {
        let Mode::Describe(manifest) = &mut self.mode else {
            return None;
        };
        let items = manifest
            .entry(list)
            .or_insert_with(|| json!([]))
            .as_array_mut()?;
        items.push(item());
        items.last_mut()
    }
}
