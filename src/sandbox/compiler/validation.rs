//! Checks a component as its author wrote it, before anything is made of it.

use wasmparser::{Chunk, ComponentTypeRef, Parser, Payload, Validator, WasmFeatures};

use crate::{protocol::json::clip, sandbox::load_error::BadComponent};

pub fn check_header(bytes: &[u8]) -> Result<(), BadComponent> {
    if Parser::is_core_wasm(bytes) {
        return Err(BadComponent::CoreModule);
    }
    if !Parser::is_component(bytes) {
        return Err(BadComponent::NotWasm);
    }
    Ok(())
}

pub(super) fn validate(bytes: &[u8]) -> Result<(), BadComponent> {
    check_header(bytes)?;
    // The compiler would take long to reach a fault near the end.
    if let Err(error) = Validator::new_with_features(WasmFeatures::all()).validate_all(bytes) {
        let text = clip(&error.to_string(), 500).into();
        return Err(if is_truncated(bytes) {
            BadComponent::Truncated(text)
        } else {
            BadComponent::Invalid(text)
        });
    }
    // Only a shell may import one. Otherwise a tenant could ask for another's code by its digest.
    match imported_module(bytes) {
        Some(name) => Err(BadComponent::UnknownImport(format!(
            "the core module `{}`",
            clip(name, 200)
        ))),
        None => Ok(()),
    }
}

pub(super) fn is_valid(bytes: &[u8]) -> bool {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    validator.validate_all(bytes).is_ok()
}

/// The name of a core module that a valid component asks of the host.
fn imported_module(component: &[u8]) -> Option<&str> {
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component).flatten() {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                for import in imports.into_iter().flatten() {
                    if let ComponentTypeRef::Module(_) = import.ty {
                        return Some(import.name.name);
                    }
                }
            }
            _ => {}
        }
    }
    None
}

/// Whether the file ends in the middle of one of the component's sections.
fn is_truncated(bytes: &[u8]) -> bool {
    let mut parser = Parser::new(0);
    let mut offset = 0;
    while offset < bytes.len() {
        let (consumed, payload) = match parser.parse(&bytes[offset..], false) {
            Ok(Chunk::Parsed { consumed, payload }) => (consumed, payload),
            Ok(Chunk::NeedMoreData(_)) => return true,
            Err(_) => return false,
        };
        offset += consumed;
        // The parser leaves it to its caller to read or skip what is nested.
        if let Payload::ModuleSection {
            unchecked_range, ..
        }
        | Payload::ComponentSection {
            unchecked_range, ..
        } = payload
        {
            offset = unchecked_range.end;
        }
    }
    offset > bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_is_truncated_wherever_a_cut_makes_it_invalid() {
        let whole = wat::parse_str(
            r#"(component
                (core module $m (memory 1) (data (i32.const 0) "text") (func (export "f")))
                (component (core module))
                (core instance $i (instantiate $m))
                (func (export "f") (canon lift (core func $i "f"))))"#,
        )
        .unwrap();
        assert!(!is_truncated(&whole));
        let cuts = (1..whole.len()).map(|length| &whole[..length]);
        // The validator takes a cut between two sections for a smaller component.
        for cut in cuts.filter(|cut| Validator::new().validate_all(cut).is_err()) {
            assert!(is_truncated(cut), "{} bytes", cut.len());
        }
    }
}
