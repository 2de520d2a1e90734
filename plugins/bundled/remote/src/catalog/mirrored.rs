//! Finds the arguments that a tool's schema marks with `x-mcp-header`. The host leaves out a tool
//! with a mark that MCP forbids.

use serde_json::Value;

use crate::plan::MirroredArgument;

pub fn find_all(schema: &Value) -> Vec<MirroredArgument> {
    let mut found = Vec::new();
    visit(schema, &mut Vec::new(), &mut found);
    found
}

fn visit<'a>(schema: &'a Value, path: &mut Vec<&'a str>, found: &mut Vec<MirroredArgument>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name);
        if let Some(header) = property["x-mcp-header"].as_str() {
            found.push(MirroredArgument {
                name: header.to_owned(),
                path: path.iter().map(|name| name.to_string()).collect(),
            });
        }
        visit(property, path, found);
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_nested_mark_is_found() {
        let inner = json!({"properties": {"b": {"x-mcp-header": "B"}, "c": true}});
        let expected = MirroredArgument {
            name: "B".into(),
            path: vec!["a".into(), "b".into()],
        };
        assert_eq!(find_all(&json!({"properties": {"a": inner}})), [expected]);
    }
}
