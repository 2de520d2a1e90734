//! A Postgres of the test's own, or a new database at `BERTH_TEST_DATABASE_URL`.

use std::{
    ffi::OsStr,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, getuid, kill_process};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::*;

/// Postgres and pgbouncer refuse to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub url: String,
    pub(super) own: Option<Cluster>,
}

pub(super) struct Cluster {
    pub folder: tempfile::TempDir,
    pub binaries: PathBuf,
    pub port: u16,
    pub processes: Vec<Child>,
}

fn find(program: &str) -> Option<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = debian
        .chain(std::env::split_paths(&path))
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(program))
        .find(|file| file.exists());
    if found.is_none() {
        assert!(
            std::env::var_os("BERTH_REQUIRE_POSTGRES").is_none(),
            "{program} is not installed"
        );
        report_skipped(&format!("{program} is not installed"));
    }
    found
}

pub(super) fn unprivileged(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if getuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

async fn wait_for(url: &str) {
    let options = url
        .parse::<sqlx::postgres::PgConnectOptions>()
        .unwrap()
        .extra_float_digits(None);
    until("Postgres", async || {
        PgConnection::connect_with(&options).await.is_ok()
    })
    .await;
}

impl Postgres {
    pub async fn any() -> Option<Self> {
        let Ok(shared) = std::env::var("BERTH_TEST_DATABASE_URL") else {
            return Self::own().await;
        };
        let name = format!("berth_test_{}", fastrand::u64(..));
        let mut url = url::Url::parse(&shared).unwrap();
        Self {
            url: shared,
            own: None,
        }
        .execute(&format!("CREATE DATABASE {name}"))
        .await;
        url.set_path(&name);
        Some(Self {
            url: url.into(),
            own: None,
        })
    }

    /// One that the test may stop.
    pub async fn own() -> Option<Self> {
        let initdb = find("initdb")?;
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        give_away(folder.path());
        assert!(
            unprivileged(&initdb, folder.path())
                .args([
                    "-D",
                    "data",
                    "-U",
                    "berth",
                    "-A",
                    "trust",
                    "-E",
                    "UTF8",
                    "--no-sync"
                ])
                .status()
                .unwrap()
                .success()
        );
        let cluster = Cluster {
            folder,
            binaries: initdb.parent().unwrap().into(),
            port,
            processes: Vec::new(),
        };
        let mut postgres = Self {
            url: format!("postgres://berth@127.0.0.1:{port}/postgres"),
            own: Some(cluster),
        };
        postgres.start(&[]).await;
        Some(postgres)
    }

    pub async fn start(&mut self, settings: &[&str]) {
        let cluster = self.own.as_mut().unwrap();
        let mut command = unprivileged(cluster.binaries.join("postgres"), cluster.folder.path());
        command.args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-F",
            // A server that is killed then leaves no files outside its folder.
            "--dynamic_shared_memory_type=mmap",
            "-p",
            &cluster.port.to_string(),
        ]);
        cluster.processes.push(
            command
                .args(settings.iter().flat_map(|setting| ["-c", setting]))
                .spawn()
                .unwrap(),
        );
        wait_for(&self.url).await;
    }

    pub fn stop(&mut self) {
        for mut process in self
            .own
            .iter_mut()
            .flat_map(|cluster| cluster.processes.drain(..).rev())
        {
            kill_process(Pid::from_child(&process), Signal::INT).unwrap();
            // A test that failed may have left it frozen.
            signal_family(&process, Signal::CONT);
            process.wait().unwrap();
        }
    }

    /// Writes a file into its data directory.
    pub fn add_file(&self, name: &str, text: &str) -> PathBuf {
        let file = self
            .own
            .as_ref()
            .unwrap()
            .folder
            .path()
            .join("data")
            .join(name);
        std::fs::write(&file, text).unwrap();
        std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .unwrap();
        give_away(&file);
        file
    }

    /// The URL of a pgbouncer in transaction mode.
    pub async fn pooled(&mut self) -> Option<String> {
        let program = find("pgbouncer")?;
        let port = free_port();
        let users = self.add_file("users", "\"berth\" \"\"\n");
        let backend = self.own.as_ref().unwrap().port;
        let users = users.display();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={backend}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = {users}\npool_mode = transaction\ndefault_pool_size = 4\n"
        );
        let file = self.add_file("pgbouncer.ini", &settings);
        let cluster = self.own.as_mut().unwrap();
        cluster.processes.push(
            unprivileged(program, cluster.folder.path())
                .arg(file)
                .spawn()
                .unwrap(),
        );
        let url = format!("postgres://berth@127.0.0.1:{port}/postgres");
        wait_for(&url).await;
        Some(url)
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut PgConnection::connect(&self.url).await.unwrap())
            .await
            .unwrap();
    }
}

/// Signals a process and its children. Each of Postgres's has a process group of its own.
pub(super) fn signal_family(parent: &Child, signal: Signal) {
    let pid = Pid::from_child(parent);
    // It must start no further child meanwhile.
    let _ = kill_process(pid, Signal::STOP);
    let children = children_of(pid.as_raw_pid())
        .into_iter()
        .filter_map(Pid::from_raw);
    for member in children.chain([pid]) {
        let _ = kill_process(member, signal);
    }
}

pub(super) fn give_away(path: &Path) {
    if getuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
