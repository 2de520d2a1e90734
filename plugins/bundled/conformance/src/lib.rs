//! What the server scenarios of the MCP conformance suite call. The suite fixes the names and most texts.

mod catalog;
mod forms;
mod input;
mod prompts;
mod resources;
mod schemas;
mod tasks;
mod tools;

use berth_sdk::Plugin;

const PIXEL: &[u8] = include_bytes!("../assets/pixel.png");

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.instructions("Fixtures for the MCP conformance suite.");
    // The header scenario calls the first listed tool without arguments.
    tools::declare(p);
    schemas::declare(p);
    forms::declare(p);
    input::declare(p);
    tasks::declare(p);
    resources::declare(p);
    prompts::declare(p);
    catalog::declare(p);
}
