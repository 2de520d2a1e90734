//! JSON Schema counts `1.0` and `1e3` as integers, and serde does not.

use serde::de::DeserializeOwned;

/// The digits of the largest integer type, `u128`.
const MAX_DIGITS: usize = 39;

/// Parses JSON, and only if that fails, again with such numbers written as integers.
pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&with_plain_integers(json)))
}

/// Works on the text, since an `f64` would round a large integer.
fn with_plain_integers(json: &str) -> String {
    let mut plain = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find(|c: char| c == '"' || c.is_ascii_digit()) {
        let (before, token) = rest.split_at(start);
        let (token, after) = token.split_at(token_length(token));
        plain += before;
        match integer(token) {
            // serde takes `-0` for a float.
            Some(digits) if digits == "0" && before.ends_with('-') => {
                plain.pop();
                plain += "0";
            }
            Some(digits) => plain += &digits,
            None => plain += token,
        }
        rest = after;
    }
    plain + rest
}

/// The length of the string or the unsigned number that `text` starts with.
fn token_length(text: &str) -> usize {
    let end = match text.strip_prefix('"') {
        Some(inside) => {
            let mut is_escaped = false;
            let closing = inside.find(|c| {
                let closes = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            });
            closing.map(|at| at + 2)
        }
        None => text.find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c)),
    };
    end.unwrap_or(text.len())
}

/// The digits of a number whose value is whole.
fn integer(token: &str) -> Option<String> {
    if token.starts_with('"') {
        return None;
    }
    let (mantissa, exponent) = token.split_once(['e', 'E']).unwrap_or((token, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let significant = all.trim_matches('0');
    if significant.is_empty() {
        return Some("0".into());
    }
    let trailing_zeros = all.len() - all.trim_end_matches('0').len();
    let zeros = trailing_zeros.checked_add_signed(
        exponent
            .parse::<isize>()
            .ok()?
            .checked_sub_unsigned(fraction.len())?,
    )?;
    (zeros <= MAX_DIGITS.checked_sub(significant.len())?)
        .then(|| format!("{significant}{}", "0".repeat(zeros)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_become_integers_and_all_else_stays() {
        let json = r#"{"a\"1.0\\":[1.0,-2E+3,1.50e1,100e-2,-0.0,0.5,1e-1,1e99,10],"b":"1e3"}"#;
        let plain = r#"{"a\"1.0\\":[1,-2000,15,1,0,0.5,1e-1,1e99,10],"b":"1e3"}"#;
        assert_eq!(with_plain_integers(json), plain);
    }

    #[test]
    fn a_large_integer_keeps_every_digit() {
        let parsed: Vec<u64> = from_json("[9007199254740993.0]").unwrap();
        assert_eq!(parsed, [9_007_199_254_740_993]);
    }

    #[test]
    fn a_fraction_or_an_overflow_is_still_refused() {
        assert!(from_json::<u8>("1.5").is_err());
        assert!(from_json::<u8>("1e3").is_err());
        assert!(from_json::<u8>("1e99999999999999999999").is_err());
    }
}
