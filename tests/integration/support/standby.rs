//! What happens to a managed Postgres: standbys, promotions, kills and freezes.

use rustix::process::Signal;

use super::{
    postgres::{Cluster, give_away, signal_family, unprivileged},
    *,
};

impl Postgres {
    fn cluster(&self) -> &Cluster {
        self.own.as_ref().expect("it is the test's own")
    }

    pub fn port(&self) -> u16 {
        self.cluster().port
    }

    /// A streaming replica, which starts as a copy of this one.
    pub async fn standby(&self) -> Self {
        let folder = tempfile::tempdir().unwrap();
        give_away(folder.path());
        let binaries = self.cluster().binaries.clone();
        let mut copy = unprivileged(binaries.join("pg_basebackup"), folder.path());
        copy.args([
            "-D",
            "data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
        ]);
        copy.args(["--no-manifest", "--dbname", &self.url]);
        let copied = tokio::process::Command::from(copy).status().await;
        assert!(copied.unwrap().success());
        let port = free_port();
        let cluster = Cluster {
            folder,
            binaries,
            port,
            processes: Vec::new(),
        };
        let mut standby = Self {
            url: format!("postgres://berth@127.0.0.1:{port}/postgres"),
            own: Some(cluster),
        };
        standby.start(&[]).await;
        standby
    }

    /// Makes every commit wait for a standby, here and on the copies that are made from now on.
    pub async fn commit_synchronously(&self) {
        for setting in [
            "synchronous_standby_names = '*'",
            "wal_retrieve_retry_interval = '100ms'",
            "wal_keep_size = '128MB'",
        ] {
            self.execute(&format!("ALTER SYSTEM SET {setting}")).await;
        }
        self.execute("SELECT pg_reload_conf()").await;
    }

    pub async fn promote(&self) {
        self.execute("SELECT pg_promote()").await;
    }

    /// Reaches all its processes.
    pub fn signal(&self, signal: Signal) {
        signal_family(&self.cluster().processes[0], signal);
    }

    pub async fn kill(&mut self) {
        let first = &self.cluster().processes[0];
        let _ =
            rustix::process::kill_process(rustix::process::Pid::from_child(first), Signal::STOP);
        let children = children_of(first.id() as i32);
        self.signal(Signal::KILL);
        self.own
            .as_mut()
            .unwrap()
            .processes
            .remove(0)
            .wait()
            .unwrap();
        // It would not start again while one of them still had its shared memory.
        let is_alive = |pid: &i32| {
            let stat = procfs::process::Process::new(*pid).and_then(|process| process.stat());
            stat.is_ok_and(|stat| stat.state != 'Z')
        };
        until("Postgres to be gone", async || {
            !children.iter().any(is_alive)
        })
        .await;
    }
}

/// One URL that lists these ports.
pub fn url_of_hosts(ports: &[u16]) -> String {
    let hosts: Vec<_> = ports
        .iter()
        .map(|port| format!("127.0.0.1:{port}"))
        .collect();
    format!(
        "postgres://berth@{}/postgres?target_session_attrs=read-write",
        hosts.join(",")
    )
}
