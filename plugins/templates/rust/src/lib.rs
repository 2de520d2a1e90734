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

#[cfg(test)]
mod tests {
    use berth_sdk::json;
    use berth_sdk::testing::TestHost;

    // A TestHost also takes config, secrets, a function that answers HTTP requests, and answers to
    // questions. It records logs, progress and requests.
    #[test]
    fn greet_uses_the_name() {
        let host = TestHost::new(super::plugin);
        let result = host.call_tool("greet", json!({"name": "Ada"})).unwrap();
        assert_eq!(result.text(), "Hello, Ada!");
    }
}
