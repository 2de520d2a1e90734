//! Small helpers for text.

use std::borrow::Cow;

/// Cuts text that is over `max_bytes`, and marks the cut.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Whether HTTP allows it as the name of a header or a cookie (RFC 9110, section 5.6.2).
pub fn is_token(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

/// A piece of a template such as `/pets/{id}`.
pub enum Piece<'a> {
    Literal(&'a str),
    Variable(&'a str),
}

/// Splits the template of a path or of a server's URL. `None` if its braces do not pair up.
pub fn split_template(template: &str) -> Option<Vec<Piece<'_>>> {
    let mut parts = template.split('{');
    let mut pieces = vec![Piece::Literal(parts.next()?)];
    for part in parts {
        let (name, literal) = part.split_once('}')?;
        pieces.extend([Piece::Variable(name), Piece::Literal(literal)]);
    }
    let is_sound = pieces.iter().all(|piece| match piece {
        Piece::Literal(text) => !text.contains('}'),
        Piece::Variable(name) => !name.is_empty(),
    });
    is_sound.then_some(pieces)
}
