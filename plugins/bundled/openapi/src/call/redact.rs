//! Finds a secret in a response, however a URL or JSON has escaped it.

const PLACEHOLDER: &[u8] = b"[redacted]";

pub fn replace(text: Vec<u8>, secret: &str) -> Vec<u8> {
    let Some(&first) = secret.as_bytes().first() else {
        return text;
    };
    let mut output = Vec::new();
    let mut copied = 0;
    let mut position = 0;
    while let Some(offset) = text[position..]
        .iter()
        .position(|byte| [first, b'%', b'\\', b'+'].contains(byte))
    {
        position += offset;
        let Some(rest) = strip_secret(&text[position..], secret) else {
            position += 1;
            continue;
        };
        output.extend(&text[copied..position]);
        output.extend(PLACEHOLDER);
        position = text.len() - rest.len();
        copied = position;
    }
    if copied == 0 {
        return text;
    }
    output.extend(&text[copied..]);
    output
}

/// What follows the secret, if the text begins with it.
fn strip_secret<'a>(text: &'a [u8], secret: &str) -> Option<&'a [u8]> {
    // A secret may itself hold what looks like an escape.
    text.strip_prefix(secret.as_bytes())
        .or_else(|| secret.chars().try_fold(text, strip_letter))
}

fn strip_letter(text: &[u8], letter: char) -> Option<&[u8]> {
    let mut buffer = [0; 4];
    let utf8 = letter.encode_utf8(&mut buffer).as_bytes();
    let escaped = match text {
        [b'%', ..] => utf8.iter().try_fold(text, |rest, byte| {
            strip_hex(rest.strip_prefix(b"%")?, 2, (*byte).into())
        }),
        [b'\\', b'u', ..] => letter
            .encode_utf16(&mut [0; 2])
            .iter()
            .try_fold(text, |rest, unit| {
                strip_hex(rest.strip_prefix(b"\\u")?, 4, *unit)
            }),
        [b'\\', rest @ ..] if "\"\\/".contains(letter) => rest.strip_prefix(utf8),
        [b'+', rest @ ..] if letter == ' ' => Some(rest),
        _ => None,
    };
    escaped.or_else(|| text.strip_prefix(utf8))
}

fn strip_hex(text: &[u8], digits: usize, expected: u16) -> Option<&[u8]> {
    let (number, rest) = text.split_at_checked(digits)?;
    let number = u16::from_str_radix(str::from_utf8(number).ok()?, 16).ok()?;
    (number == expected).then_some(rest)
}
