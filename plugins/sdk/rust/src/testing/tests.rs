use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::TestHost;
use crate::*;

#[derive(Deserialize, JsonSchema)]
struct Amount {
    amount: u32,
}

fn pay(ctx: &mut Context, _: NoArgs) -> Result<String> {
    let Some(Amount { amount }) = ctx.elicit("how much", "How much?")?.accepted() else {
        return Err(Error::new("not paid"));
    };
    if ctx.state::<bool>()?.is_none() {
        ctx.set_state(&true)?;
        return Err(Pause::new(Duration::from_secs(3600)).into());
    }
    ctx.progress(1.0, None, Some("paying"));
    let receipt = http::Request::post(config("bank").unwrap_or_default())
        .header("Authorization", &secret("token").unwrap_or_default())
        .json(&amount)?
        .send()?;
    ctx.log(Level::Info, receipt.text());
    Ok(kv::update("paid", |paid| paid.unwrap_or(0) + amount)?.to_string())
}

fn plugin(p: &mut Plugin) {
    p.tool("pay", pay);
    p.resource_template("a://x{/path*}", "x", "text/plain", |_, variables: Value| {
        Ok(variables.to_string())
    });
}

fn paying() -> TestHost {
    let answer = json!({"action": "accept", "content": {"amount": 5.0}});
    TestHost::new(plugin)
        .config("bank", "https://bank.test")
        .secret("token", "t")
        .answer("how much", answer)
}

#[test]
fn a_call_runs_through_its_questions_and_pauses() {
    let host = paying().http(|_| Ok(http::Response::new(200, "thanks")));
    kv::set_json("paid", &2, None).unwrap();
    assert_eq!(host.call_tool("pay", json!({})).unwrap().text(), "7");
    assert_eq!(kv::keys("pa").collect::<Vec<_>>(), ["paid"]);

    let seen = host.seen();
    assert_eq!(seen.questions[0].params["message"], "How much?");
    assert_eq!(seen.pauses[0].resume_after_ms, 3_600_000);
    assert_eq!(seen.progress[0].message.as_deref(), Some("paying"));
    assert_eq!(seen.logs[0].data, "thanks");
    assert_eq!(seen.requests.len(), 1);
    assert_eq!(seen.requests[0].header("authorization"), Some("t"));
    assert_eq!(seen.requests[0].body, b"5");
}

#[test]
fn no_request_reaches_the_network() {
    let result = paying().call_tool("pay", json!({})).unwrap();
    assert!(result.is_error);
    assert!(
        result
            .text()
            .contains("an http function for https://bank.test")
    );
}

#[test]
#[should_panic(expected = "no answer to \"how much\"")]
fn a_missing_answer_names_its_question() {
    let _ = TestHost::new(plugin).call_tool("pay", json!({}));
}

#[test]
fn a_template_gets_its_variables() {
    let host = TestHost::new(plugin);
    let read = host.read_resource("a://x/b/c%20d").unwrap();
    assert_eq!(read["contents"][0]["text"], r#"{"path":["b","c d"]}"#);
    assert_eq!(host.read_resource("a://y").unwrap_err().code, -32002);
}
