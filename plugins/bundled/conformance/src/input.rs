//! Calls that take several round trips.

use berth_sdk::{Context, Error, NoArgs, Plugin, Result, Sampling, json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The state of tools that are expected to send `requestState` in their first round.
const MARK: &str = "asked";

pub fn declare(p: &mut Plugin) {
    p.tool("test_sampling", |ctx, Sample { prompt }| {
        Ok(format!("LLM response: {}", sample(ctx, "reply", &prompt)?))
    });
    p.tool("test_missing_capability", needs_sampling)
        .description("Fails unless the client declares sampling.");
    p.tool("test_streaming_elicitation", hello)
        .description("Asks for a name.");
    p.tool("test_input_required_result_elicitation", hello)
        .description("Asks for a name.");
    p.tool("test_input_required_result_sampling", capital)
        .description("Asks the client's model a question.");
    p.tool("test_input_required_result_list_roots", |ctx, _: NoArgs| {
        roots(ctx)
    })
    .description("Asks for the client's roots.");
    p.tool("test_input_required_result_request_state", stateful)
        .description("Keeps state while it asks.");
    p.tool("test_input_required_result_tampered_state", stateful)
        .description("Keeps state while it asks.");
    p.tool("test_input_required_result_multiple_inputs", all_at_once)
        .description("Asks three things at once.");
    p.tool("test_input_required_result_multi_round", one_by_one)
        .description("Asks two things, one after the other.");
    p.tool("test_input_required_result_capabilities", only_supported)
        .description("Asks only what the client can answer.");
    p.prompt("test_input_required_result_prompt", prompt)
        .description("Asks what the prompt should be about.");
}

/// Sends a prompt to the client's model.
#[derive(Deserialize, JsonSchema)]
struct Sample {
    /// The prompt.
    prompt: String,
}

#[derive(Deserialize, JsonSchema)]
struct NameForm {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct ColorForm {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct OkForm {
    ok: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ContextForm {
    context: String,
}

/// A form that the call cannot do without.
pub fn require<T: DeserializeOwned + JsonSchema>(
    ctx: &mut Context,
    key: &str,
    message: &str,
) -> Result<T> {
    ctx.elicit(key, message)?
        .accepted()
        .ok_or_else(|| Error::new(format!("the user did not answer {key}")))
}

pub fn name(ctx: &mut Context) -> Result<String> {
    require(ctx, "user_name", "What is your name?").map(|NameForm { name }| name)
}

fn sample(ctx: &mut Context, key: &str, prompt: &str) -> Result<String> {
    Ok(ctx.sample(key, Sampling::prompt(prompt, 100))?.text())
}

fn roots(ctx: &mut Context) -> Result<String> {
    let uris: Vec<_> = ctx
        .roots("client_roots")?
        .into_iter()
        .map(|root| root.uri)
        .collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}

fn needs_sampling(ctx: &mut Context, _: NoArgs) -> Result<&'static str> {
    if !ctx.client_supports("sampling") {
        return Err(Error::missing_capabilities(json!({"sampling": {}})));
    }
    Ok("The client declares sampling.")
}

fn hello(ctx: &mut Context, _: NoArgs) -> Result<String> {
    Ok(format!("Hello, {}!", name(ctx)?))
}

fn capital(ctx: &mut Context, _: NoArgs) -> Result<String> {
    sample(ctx, "capital_question", "What is the capital of France?")
}

fn stateful(ctx: &mut Context, _: NoArgs) -> Result<String> {
    if ctx.state::<String>()?.as_deref() != Some(MARK) {
        // An answer that comes without the state does not count.
        ctx.forget("confirm");
        ctx.set_state(&MARK)?;
    }
    let OkForm { ok } = require(ctx, "confirm", "Please confirm")?;
    Ok(format!("state-ok, confirmed: {ok}"))
}

fn all_at_once(ctx: &mut Context, _: NoArgs) -> Result<String> {
    ctx.set_state(&MARK)?;
    let (name, greeting, roots) = (
        name(ctx),
        sample(ctx, "greeting", "Generate a greeting"),
        roots(ctx),
    );
    Ok(format!("{} {}. {}", greeting?, name?, roots?))
}

fn one_by_one(ctx: &mut Context, _: NoArgs) -> Result<String> {
    ctx.set_state(&MARK)?;
    let NameForm { name } = require(ctx, "step1", "Step 1: What is your name?")?;
    let ColorForm { color } = require(ctx, "step2", "Step 2: What is your favorite color?")?;
    Ok(format!("{name} likes {color}."))
}

fn only_supported(ctx: &mut Context, _: NoArgs) -> Result<String> {
    let asked = [
        ctx.client_supports("elicitation").then(|| name(ctx)),
        ctx.client_supports("sampling")
            .then(|| sample(ctx, "greeting", "Generate a greeting")),
        ctx.client_supports("roots").then(|| roots(ctx)),
    ];
    let answers = asked.into_iter().flatten().collect::<Result<Vec<_>>>()?;
    Ok(format!("Answers: [{}]", answers.join("; ")))
}

fn prompt(ctx: &mut Context, _: NoArgs) -> Result<String> {
    let ContextForm { context } =
        require(ctx, "user_context", "What context should the prompt use?")?;
    Ok(format!("Answer with this in mind: {context}"))
}
