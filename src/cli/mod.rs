//! The commands. Those that manage a daemon are clients of its admin API.

mod authoring;
mod client;
mod component;
mod confirm;
mod credential;
mod gitops;
mod login;
mod logins;
mod manage;
mod migrate;
mod oci;
mod output;
mod paths;
mod precondition;
mod push;
mod reports;
mod signature;

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use client::{Client, Connection};
use output::say;

use crate::{
    clock::{self, Clock},
    daemon::{Config, Daemon, DataDir, RelayConfig, RelayDaemon, ignore_hangups, sources},
};

/// Hosts many tenants' MCP servers, whose tools are WebAssembly components.
#[derive(Parser)]
#[command(name = "berth", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon.
    Serve(Box<Config>),
    /// Run a front that keeps clients' streams open while nodes come and go.
    Relay(Box<RelayConfig>),
    /// Sign in to a daemon through its identity provider.
    Login(Remote<login::LogIn>),
    /// Forget what `login` has kept.
    Logout(Connection),
    /// Show who the daemon takes you for, and your roles.
    Whoami(Connection),
    /// Upload a plugin, creating its tenant and server if they are missing.
    Push(Remote<push::Push>),
    #[command(flatten)]
    Manage(manage::Command),
    #[command(flatten)]
    Report(reports::Command),
    /// Bring tenants, servers and plugins in line with files.
    Apply(Remote<gitops::Apply>),
    /// Write the file that `apply` reads, and the plugins' components beside it.
    Export(Remote<gitops::Export>),
    /// Copy a SQLite store, which may be in use. Keep master.key with the copy.
    Backup {
        /// The new file.
        file: PathBuf,
        #[arg(
            long,
            value_name = "DIR",
            env = "BERTH_DATA_DIR",
            default_value = "./berth-data"
        )]
        data_dir: PathBuf,
    },
    /// Copy a stopped daemon's SQLite store into an empty Postgres database, and verify the copy.
    Migrate(migrate::Migrate),
    /// Start a plugin project.
    New(authoring::New),
    /// Build a plugin project, or an existing Python or Node MCP server, into plugin.wasm.
    Build(authoring::Build),
    /// Serve a plugin project, rebuild it on change, and show its log.
    Dev(authoring::Dev),
    /// Show what a component offers and needs. No daemon is needed.
    Inspect(authoring::Inspect),
    /// Print completions for a shell.
    Completions { shell: clap_complete::Shell },
    /// Do one job for a daemon, as its compiler process.
    #[command(hide = true)]
    Compile { job: String },
}

/// A command's own arguments, and how to reach the daemon.
#[derive(clap::Args)]
struct Remote<T: clap::Args> {
    #[command(flatten)]
    arguments: T,
    #[command(flatten)]
    connection: Connection,
}

impl<T: clap::Args> Remote<T> {
    async fn run(
        self,
        command: impl AsyncFnOnce(T, &Client) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        command(self.arguments, &self.connection.open()?).await
    }
}

/// Runs the program. The first of `arguments` is its name.
pub fn run(arguments: &[OsString], clock: Box<dyn Clock>) -> ExitCode {
    clock::install(clock);
    crate::access::tls_provider();

    let ran = parse(arguments).and_then(|cli| {
        // Admin and probes run here, apart from the workers, so that overload cannot hide the
        // daemon.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime
            .worker_threads(2)
            .thread_name("berth-control")
            .thread_stack_size(crate::scheduler::STACK_BYTES)
            .enable_all()
            .build()?;
        let ran = runtime.block_on(run_command(cli.command));
        // Dropping it would wait for whatever the drain's deadline has cut off.
        std::mem::forget(runtime);
        ran
    });
    match ran {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<gitops::Drift>() => {
            eprintln!("{error}");
            ExitCode::from(gitops::Drift::EXIT_STATUS)
        }
        Err(error) => {
            eprintln!("error: {}", output::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

/// Reads the arguments again if they name a configuration file, which then gives their defaults.
fn parse(arguments: &[OsString]) -> anyhow::Result<Cli> {
    let command = Cli::command()
        .mut_subcommand("serve", sources::with_variables)
        .mut_subcommand("relay", sources::with_variables);
    let cli = Cli::from_arg_matches(&command.clone().get_matches_from(arguments))?;
    let (name, file) = match &cli.command {
        Command::Serve(config) => ("serve", &config.config),
        Command::Relay(config) => ("relay", &config.config),
        _ => return Ok(cli),
    };
    let Some(file) = file else {
        return Ok(cli);
    };
    let without_file = command.find_subcommand(name).expect("it was just used");
    let with_file = sources::with_file(without_file.clone(), file)?;
    let command = command.mut_subcommand(name, |_| with_file);
    Ok(Cli::from_arg_matches(&command.get_matches_from(arguments))?)
}

async fn run_command(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(config) => {
            ignore_hangups()?;
            let daemon = Daemon::start(*config).await?;
            say(daemon.addresses());
            let greeting = daemon.greeting();
            daemon.run(|| say(greeting.trim_end())).await
        }
        Command::Relay(config) => {
            ignore_hangups()?;
            let relay = RelayDaemon::start(*config).await?;
            say(format!("{}\nberth relay is ready", relay.addresses));
            relay.run().await
        }
        Command::Login(remote) => {
            remote
                .arguments
                .run(remote.connection.open_anonymously()?)
                .await
        }
        Command::Logout(connection) => login::log_out(&connection.open_anonymously()?),
        Command::Whoami(connection) => login::who_am_i(&connection.open()?).await,
        Command::Push(remote) => remote.run(push::Push::run).await,
        Command::Manage(command) => command.run().await,
        Command::Report(command) => command.run().await,
        Command::Apply(remote) => remote.run(gitops::Apply::run).await,
        Command::Export(remote) => remote.run(gitops::Export::run).await,
        Command::Backup { file, data_dir } => back_up(&DataDir(data_dir), file).await,
        Command::Migrate(migrate) => migrate.run().await,
        Command::Compile { job } => crate::sandbox::run_compiler(&job),
        Command::New(new) => new.run(),
        Command::Build(build) => build.run().await,
        Command::Dev(dev) => dev.run().await,
        Command::Inspect(inspect) => inspect.run().await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "berth", &mut script);
            output::write_raw(&script);
            Ok(())
        }
    }
}

async fn back_up(data: &DataDir, file: PathBuf) -> anyhow::Result<()> {
    let store = data.sqlite_file();
    let file = std::path::absolute(file)?;
    ensure!(
        store.exists(),
        "there is no {}; give --data-dir, or use pg_dump for Postgres",
        store.display()
    );
    ensure!(!file.exists(), "{} exists already", file.display());
    let copy =
        tempfile::NamedTempFile::new_in(file.parent().context("the backup needs a file name")?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    crate::store::back_up(
        &store,
        copy.path()
            .to_str()
            .context("the backup's path is not UTF-8")?,
    )
    .await?;
    copy.as_file().sync_all()?;
    copy.persist_noclobber(&file)?;
    say(format!(
        "wrote {}; its secrets open only with the master key",
        file.display()
    ));
    Ok(())
}
