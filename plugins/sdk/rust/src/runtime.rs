//! `berth:runtime`. A component imports only those of its interfaces that it uses.

wit_bindgen::generate!({
    inline: "
        package berth:rust-sdk;

        world runtime {
            import berth:runtime/http@1.0.0;
            import berth:runtime/environment@1.0.0;
        }
    ",
    path: "../../wit/runtime",
    world: "berth:rust-sdk/runtime",
    generate_all,
});

pub(crate) use berth::runtime::{environment, http};
