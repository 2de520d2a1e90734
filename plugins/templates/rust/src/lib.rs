use berth_sdk::{Context, Plugin, Result};
use schemars::JsonSchema;
use serde::Deserialize;

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.tool("greet", greet).read_only();
}

// The model reads these doc comments as the descriptions of the tool and its arguments.
/// Greets someone by name.
#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

fn greet(_: &mut Context, args: Greet) -> Result<String> {
    Ok(format!("Hello, {}!", args.name))
}
