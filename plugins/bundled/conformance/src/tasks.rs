//! Tools for the tasks extension.

use std::time::Duration;

use berth_sdk::TaskSupport::{Optional, Required};
use berth_sdk::{Context, Error, NoArgs, Pause, Plugin, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::input;

pub fn declare(p: &mut Plugin) {
    p.tool("greet", |_, Greet { name }| Ok(format!("Hello, {name}!")));
    p.tool("slow_compute", slow_compute)
        .read_only()
        .task(Optional);
    p.tool("failing_job", failing_job)
        .description("Ends in a tool error after a second.")
        .task(Required);
    p.tool("protocol_error_job", protocol_error_job)
        .description("Ends in a JSON-RPC error.")
        .task(Optional);
    p.tool("confirm_delete", confirm_delete).task(Optional);
    p.tool("multi_input", multi_input)
        .description("Asks two things at once from inside a task.")
        .task(Optional);
    p.tool("test_tool_with_task", ask_then_work)
        .description("Asks for a name, then becomes a task.")
        .task(Required);
}

/// Greets someone, without a task.
#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

/// Answers after a wait.
#[derive(Deserialize, JsonSchema)]
struct SlowCompute {
    /// How long to wait. With 0 the answer is immediate.
    #[serde(default)]
    #[schemars(range(min = 0))]
    seconds: f64,
    /// Repeated in the answer.
    label: Option<String>,
}

/// Asks from inside a task whether to delete a file. Nothing is deleted.
#[derive(Deserialize, JsonSchema)]
struct ConfirmDelete {
    /// The file to ask about.
    filename: String,
}

#[derive(Deserialize, JsonSchema)]
struct ConfirmForm {
    confirm: bool,
}

/// Pauses once, which is what turns the call into a task.
fn wait(ctx: &mut Context, delay: Duration) -> Result<()> {
    if ctx.state::<bool>()?.is_some() {
        return Ok(());
    }
    ctx.set_state(&true)?;
    Err(Pause::new(delay).into())
}

fn slow_compute(ctx: &mut Context, SlowCompute { seconds, label }: SlowCompute) -> Result<String> {
    if seconds > 0.0 {
        wait(ctx, Duration::try_from_secs_f64(seconds)?)?;
    }
    Ok(format!(
        "Computed {} in {seconds} s.",
        label.as_deref().unwrap_or("the answer")
    ))
}

fn failing_job(ctx: &mut Context, _: NoArgs) -> Result<String> {
    wait(ctx, Duration::from_secs(1))?;
    Err(Error::new("The job failed, as it always does."))
}

fn protocol_error_job(ctx: &mut Context, _: NoArgs) -> Result<String> {
    wait(ctx, Duration::ZERO)?;
    Err(Error::internal("the job broke, as it always does"))
}

fn confirm_delete(ctx: &mut Context, ConfirmDelete { filename }: ConfirmDelete) -> Result<String> {
    wait(ctx, Duration::ZERO)?;
    let answer = ctx.elicit::<ConfirmForm>("confirm", &format!("Delete {filename}?"))?;
    let verb = if answer.accepted().is_some_and(|form| form.confirm) {
        "Deleted"
    } else {
        "Kept"
    };
    Ok(format!("{verb} {filename}."))
}

fn multi_input(ctx: &mut Context, _: NoArgs) -> Result<String> {
    wait(ctx, Duration::ZERO)?;
    let (name, form) = (
        input::name(ctx),
        input::require::<ConfirmForm>(ctx, "confirm", "Go ahead?"),
    );
    Ok(format!("{} answered {}.", name?, form?.confirm))
}

fn ask_then_work(ctx: &mut Context, _: NoArgs) -> Result<String> {
    let name = input::name(ctx)?;
    wait(ctx, Duration::ZERO)?;
    Ok(format!("Hello, {name}!"))
}
