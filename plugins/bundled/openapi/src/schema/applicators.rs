//! The keywords that hold other schemas.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Converter, Error, Keywords, MAX_DEPTH, Position, single};

/// The host reads a member of this name as an instruction, wherever it is not a property.
pub const RESERVED_NAME: &str = "x-mcp-header";

impl<'a> Converter<'a> {
    pub(super) fn convert_applicators(
        &mut self,
        source: &'a Keywords,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        let mut read_only = position.read_only.cloned().unwrap_or_default();
        self.spend(read_only.len())?;
        self.find_read_only(source, &mut read_only, &mut HashSet::new(), 0)?;
        let same_value = Position {
            depth: position.depth + 1,
            nesting: position.nesting,
            read_only: Some(&read_only),
        };
        let inner_value = Position {
            depth: position.depth + 1,
            nesting: position.nesting + 1,
            read_only: None,
        };
        self.convert_properties(source, &read_only, inner_value, output)?;
        self.convert_other_properties(source, inner_value, output)?;
        self.convert_items(source, inner_value, output)?;
        self.convert_combinations(source, same_value, output)?;
        self.convert_conditions(source, same_value, output)
    }

    /// One branch of an `allOf` may require a property that another declares as read-only.
    fn find_read_only<'n>(
        &mut self,
        source: &'a Keywords,
        names: &mut HashSet<&'n str>,
        seen: &mut HashSet<*const Keywords>,
        depth: usize,
    ) -> Result<(), Error>
    where
        'a: 'n,
    {
        if depth > MAX_DEPTH || !seen.insert(source) {
            return Ok(());
        }
        for (name, property) in members(source, "properties") {
            self.spend(1)?;
            if self.is_read_only(property) {
                names.insert(name);
            }
        }
        for branch in items(source, "allOf") {
            self.spend(1)?;
            if let Value::Object(branch) = self.document.follow(branch)? {
                self.find_read_only(branch, names, seen, depth + 1)?;
            }
        }
        Ok(())
    }

    fn is_read_only(&self, property: &Value) -> bool {
        let is_marked = |schema: &Value| {
            let target = self.document.follow(schema);
            schema["readOnly"] == true || target.is_ok_and(|target| target["readOnly"] == true)
        };
        let mut branches = property["allOf"].as_array().into_iter().flatten();
        is_marked(property) || branches.any(is_marked)
    }

    fn convert_properties(
        &mut self,
        source: &'a Keywords,
        read_only: &HashSet<&str>,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        let mut properties = Keywords::new();
        let mut required: Vec<&str> = items(source, "required")
            .filter_map(Value::as_str)
            .collect();
        for (name, property) in members(source, "properties") {
            if read_only.contains(name.as_str()) {
                self.relaxations += 1;
                continue;
            }
            self.spend(name.len())?;
            properties.insert(name.clone(), self.convert_at(property, position)?.into());
            // A form of older drafts that is common in hand-written documents.
            if property["required"] == true {
                required.push(name);
            }
        }
        self.spend(required.iter().map(|name| name.len() + 3).sum())?;
        let mut seen = HashSet::new();
        required.retain(|name| !read_only.contains(name) && seen.insert(*name));
        if !properties.is_empty() {
            output.insert("properties".into(), properties.into());
        }
        if !required.is_empty() {
            output.insert("required".into(), required.into());
        }
        Ok(())
    }

    fn convert_other_properties(
        &mut self,
        source: &'a Keywords,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        let mut patterns = Keywords::new();
        for (pattern, schema) in members(source, "patternProperties") {
            // Without this pattern, nothing can tell which properties are additional.
            if pattern == RESERVED_NAME || !self.admit_pattern(pattern) {
                return Ok(());
            }
            self.spend(pattern.len())?;
            patterns.insert(pattern.clone(), self.convert_at(schema, position)?.into());
        }
        if !patterns.is_empty() {
            output.insert("patternProperties".into(), patterns.into());
        }
        for keyword in ["additionalProperties", "propertyNames"] {
            self.convert_one(keyword, source.get(keyword), position, output)?;
        }
        Ok(())
    }

    fn convert_items(
        &mut self,
        source: &'a Keywords,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        let (first, rest) = match source.get("items") {
            Some(Value::Array(_)) => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        if let Some(schemas) = self.convert_list(source, first, position)? {
            output.insert("prefixItems".into(), schemas);
        }
        self.convert_one("items", source.get(rest), position, output)?;
        if source.get("minContains") != Some(&json!(0)) {
            self.convert_one("contains", source.get("contains"), position, output)?;
        }
        // Some clients refuse an array that does not say what it holds.
        if output.get("type") == Some(&json!("array")) {
            output.entry("items").or_insert_with(|| json!({}));
        }
        Ok(())
    }

    fn convert_combinations(
        &mut self,
        source: &'a Keywords,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        for keyword in ["allOf", "anyOf"] {
            if let Some(schemas) = self.convert_list(source, keyword, position)? {
                output.insert(keyword.into(), schemas);
            }
        }
        let relaxations = self.relaxations;
        let Some(schemas) = self.convert_list(source, "oneOf", position)? else {
            return Ok(());
        };
        // Branches may overlap if they have lost something, or if what tells them apart is not
        // checked: a discriminator or a format.
        let has_format = items(source, "oneOf").any(|branch| branch["format"].is_string());
        let may_overlap =
            self.relaxations != relaxations || has_format || source.contains_key("discriminator");
        if !may_overlap {
            output.insert("oneOf".into(), schemas);
        } else if !output.contains_key("anyOf") {
            output.insert("anyOf".into(), schemas);
        } else if let Value::Array(all) = output.entry("allOf").or_insert_with(|| json!([])) {
            all.push(single("anyOf", schemas).into());
        }
        Ok(())
    }

    /// `not` and `if` refuse more when their schema accepts more, so they must be exact or go.
    fn convert_conditions(
        &mut self,
        source: &'a Keywords,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        for keyword in ["not", "if"] {
            let relaxations = self.relaxations;
            self.convert_one(keyword, source.get(keyword), position, output)?;
            if self.relaxations != relaxations {
                output.shift_remove(keyword);
            }
        }
        if output.contains_key("if") {
            for keyword in ["then", "else"] {
                self.convert_one(keyword, source.get(keyword), position, output)?;
            }
        }
        Ok(())
    }

    fn convert_one(
        &mut self,
        keyword: &str,
        schema: Option<&'a Value>,
        position: Position,
        output: &mut Keywords,
    ) -> Result<(), Error> {
        let converted = match schema {
            Some(Value::Bool(flag)) => Value::Bool(*flag),
            Some(schema @ Value::Object(_)) => self.convert_at(schema, position)?.into(),
            _ => return Ok(()),
        };
        self.spend(keyword.len())?;
        output.insert(keyword.into(), converted);
        Ok(())
    }

    /// `None` for an empty list, which JSON Schema does not allow.
    fn convert_list(
        &mut self,
        source: &'a Keywords,
        keyword: &str,
        position: Position,
    ) -> Result<Option<Value>, Error> {
        let mut schemas = Vec::<Value>::new();
        for schema in items(source, keyword) {
            schemas.push(self.convert_at(schema, position)?.into());
        }
        Ok((!schemas.is_empty()).then(|| schemas.into()))
    }
}

fn members<'a>(
    source: &'a Keywords,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    let members = source.get(keyword).and_then(Value::as_object);
    members.into_iter().flatten()
}

fn items<'a>(source: &'a Keywords, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let items = source.get(keyword).and_then(Value::as_array);
    items.into_iter().flatten()
}
