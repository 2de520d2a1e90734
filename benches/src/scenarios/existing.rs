//! An unmodified MCP server as a plugin, against the same server as a process of its own.

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::json;
use tokio::process::Command;

use super::{contest::turns, interpreters::start_keeping_instances};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint, Expected},
    components::salted,
    interpreted::prepare,
    load::closed,
    report::{CPU_PER_CALL, Row, Section, Series, Target},
    servers::{Berth, Launch, StdioServer},
};

/// The allocator takes memory in large pieces, so a plugin's is the mean of several.
const FURTHER_PLUGINS: usize = 4;

struct Server {
    /// Its folder, as `servers/prepare` names it.
    name: &'static str,
    command: &'static [&'static str],
    call: Call,
    /// The most CPU time that a call may take, over the native process's.
    cpu_limit: f64,
}

struct Memory {
    resident_mib: f64,
    private_mib: f64,
}

fn servers() -> [Server; 4] {
    let conversion =
        json!({"source_timezone": "UTC", "time": "09:00", "target_timezone": "Asia/Tokyo"});
    let converted = Expected::TextWith("T18:00:00+09:00");
    let echoed = Expected::Text("Echo: hello".into());
    [
        Server {
            name: "python-echo",
            command: &[".venv/bin/python", "server.py"],
            call: Call::short_echo(),
            cpu_limit: 2.0,
        },
        Server {
            name: "python-time",
            command: &[".venv/bin/mcp-server-time"],
            call: Call::tool("convert_time", conversion, converted),
            cpu_limit: 2.0,
        },
        Server {
            name: "node-echo",
            command: &["node", "server.js"],
            call: Call::short_echo(),
            cpu_limit: 4.0,
        },
        Server {
            name: "node-everything",
            command: &["node", "node_modules/.bin/mcp-server-everything"],
            call: Call::tool("echo", json!({"message": "hello"}), echoed),
            cpu_limit: 4.0,
        },
    ]
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let folder = prepare(bench, "servers").await?;
    let mut sections = Vec::new();
    for server in servers() {
        sections.push(contest(bench, &server, &folder.path().join(server.name)).await?);
    }
    Ok(sections)
}

async fn contest(bench: &Bench<'_>, server: &Server, folder: &Path) -> Result<Section> {
    let Server { name, call, .. } = server;
    let window = bench.options.window;
    let component = fs::read(folder.join("plugin.wasm"))?;
    let berth = start_keeping_instances(Launch::new(bench, 1)?, bench).await?;
    let endpoint = berth.host("first", &component).await?;
    let mut command = Command::new("env");
    command.args(server.command).current_dir(folder);
    let mut native = StdioServer::start(bench, command.env("NODE_ENV", "production")).await?;
    // A JIT compiler takes this long to settle.
    native.call_for(call, window * 3).await?;
    call_plugin(bench, &endpoint, call).await?;

    let mut micros = [Series::default(), Series::default()];
    for turn in turns(bench, 2) {
        let cpu_time = |native: &StdioServer| [&berth.process, &native.process][turn].cpu_time();
        let before = cpu_time(&native)?;
        let calls = match turn {
            0 => call_plugin(bench, &endpoint, call).await?,
            _ => native.call_for(call, window).await?,
        };
        let spent = cpu_time(&native)? - before;
        micros[turn].push(spent.as_secs_f64() * 1e6 / calls as f64);
    }
    let plugin_memory = further_plugin_memory(bench, &berth, &component, call).await?;
    let native_memory = Memory {
        resident_mib: native.process.resident_mib()?,
        private_mib: native.process.private_mib()?,
    };

    let row = |label, micros: &Series, memory: &Memory| {
        Row::new(label)
            .figure(CPU_PER_CALL, micros.clone())
            .figure("resident MiB", Series::single(memory.resident_mib))
            .figure("private MiB", Series::single(memory.private_mib))
    };
    let rows = [
        row("as a plugin", &micros[0], &plugin_memory),
        row("native, over stdio", &micros[1], &native_memory),
    ];
    let cpu = format!("{name}, CPU per call over the native process's");
    let memory = |kind: &str, mib: f64| {
        let figure = format!("{name}, a warm plugin's {kind} memory over the native process's RSS");
        Target::at_most(
            figure,
            Series::single(mib / native_memory.resident_mib),
            0.25,
        )
    };
    Ok(Section::new(*name, rows)
        .target(Target::at_most(
            cpu,
            micros[0].over(&micros[1]),
            server.cpu_limit,
        ))
        .target(memory("resident", plugin_memory.resident_mib))
        .target(memory("private", plugin_memory.private_mib)))
}

/// Makes one call after another for a window, as a client over stdio does, and returns their number.
async fn call_plugin(bench: &Bench<'_>, endpoint: &Endpoint, call: &Call) -> Result<usize> {
    let mut client = Crowd::new(endpoint, call, 1).connect().await?;
    let run = closed::drive(&mut client, bench.options.window).await?;
    run.tally.ensure_all_served()?;
    Ok(run.tally.served())
}

/// What a warm plugin adds to a node that has its interpreter already.
async fn further_plugin_memory(
    bench: &Bench<'_>,
    berth: &Berth,
    component: &[u8],
    call: &Call,
) -> Result<Memory> {
    let resident_before = berth.process.proportional_mib()?;
    let private_before = berth.process.private_mib()?;
    for number in 0..FURTHER_PLUGINS {
        let tenant = format!("t{number}");
        let endpoint = berth.host(&tenant, &salted(component, number)).await?;
        call_plugin(bench, &endpoint, call).await?;
    }
    let plugins = FURTHER_PLUGINS as f64;
    Ok(Memory {
        resident_mib: (berth.process.proportional_mib()? - resident_before) / plugins,
        private_mib: (berth.process.private_mib()? - private_before) / plugins,
    })
}
