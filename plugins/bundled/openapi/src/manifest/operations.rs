//! Finds a document's operations.

use std::fmt;

use serde_json::Value;

use crate::{
    document::{Document, METHODS, pointer_token},
    text::clip,
};

pub struct Operation<'a> {
    /// The tool's name, once `names::assign` has run.
    pub name: String,
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    pub path_item: &'a Value,
    pub definition: &'a Value,
}

impl<'a> Operation<'a> {
    pub fn id(&self) -> Option<&'a str> {
        self.definition["operationId"].as_str()
    }

    pub fn tags(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let tags = self.definition["tags"].as_array();
        tags.into_iter().flatten().filter_map(Value::as_str)
    }
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = clip(self.path, 200);
        write!(
            formatter,
            "operation {} ({} {path})",
            self.name, self.method
        )
    }
}

/// An error means that the document's outline is broken. Paths that cannot be read for another
/// reason are named in `left_out`.
pub fn find_all<'a>(
    document: &'a Document,
    left_out: &mut Vec<String>,
) -> Result<Vec<Operation<'a>>, String> {
    let paths = match &document.root["paths"] {
        Value::Object(paths) => paths,
        Value::Null => return Err("/paths: it is missing, so there are no operations".into()),
        _ => return Err("/paths: it must be an object".into()),
    };
    let mut operations = Vec::new();
    for (path, path_item) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
        let pointer = || format!("/paths/{}", pointer_token(&clip(path, 200)));
        let path_item = match document.follow(path_item) {
            Ok(path_item) => path_item,
            Err(reason) => {
                left_out.push(format!("path {} is left out: {reason}", clip(path, 200)));
                continue;
            }
        };
        let members = match path_item {
            Value::Object(members) => members,
            Value::Null => continue,
            _ => return Err(format!("{}: it must be an object", pointer())),
        };
        for (method, definition) in members {
            if !METHODS.contains(&method.as_str()) {
                continue;
            }
            if !definition.is_object() {
                return Err(format!("{}/{method}: it must be an object", pointer()));
            }
            operations.push(Operation {
                name: String::new(),
                method: method.to_ascii_uppercase(),
                path,
                path_item,
                definition,
            });
        }
    }
    Ok(operations)
}
