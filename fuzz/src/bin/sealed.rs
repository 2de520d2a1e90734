//! Nothing opens but what was sealed, and that comes back whole.

#![no_main]

use std::sync::LazyLock;

use berth::internals::{Purpose, Sealer};

static SEALER: LazyLock<Sealer> =
    LazyLock::new(|| Sealer::new(&"11".repeat(32).parse().unwrap(), &[]));

libfuzzer_sys::fuzz_target!(|input: &str| {
    let open = |sealed: &str| SEALER.open::<String>(Purpose::Session, "binding", sealed);
    let sealed = SEALER.seal(Purpose::Session, "binding", &input);
    assert_eq!(open(&sealed).as_deref(), Some(input));
    // Alone, and in place of the rest of a real value from each of a few points on.
    for kept in [
        0,
        sealed.find('.').unwrap() + 1,
        sealed.len() / 2,
        sealed.len() - 1,
        sealed.len(),
    ] {
        let forged = format!("{}{input}", &sealed[..kept]);
        assert!(forged == sealed || open(&forged).is_none());
    }
});
