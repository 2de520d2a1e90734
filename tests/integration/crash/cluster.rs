//! The nodes of a crash test with their relay and their store, and what is done to them.

use std::cell::RefCell;

use fastrand::Rng;
use futures_util::future::join_all;
use rustix::process::Signal;

use crate::support::*;

/// Longer than the relay's probe and a task's lease, which shorter freezes do not reach.
const LONGEST_FREEZE_MS: u64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillNode,
    KillAllNodes,
    /// SIGTERM and a new start, for one node after the other.
    RollNodes,
    FreezeNode,
    /// All between the relay and a node, and between the nodes and Postgres.
    CutConnections,
    KillPostgres,
    /// The primary is killed, and its synchronous standby promoted.
    FailOver,
    /// Not one that berth must survive: stored subscriptions are lost, which disables catch-up.
    KillAndForget,
}

/// Each node's MCP and admin URL.
pub type Urls = RefCell<Vec<(String, String)>>;

pub struct Cluster {
    pub nodes: Vec<Berth>,
    pub relay: Relay,
    /// From the relay to each node.
    links: Vec<Link>,
    setup: Setup,
    database: Option<Database>,
    rng: Rng,
}

pub struct Database {
    primary: Postgres,
    standby: Postgres,
    /// The two hosts of the nodes' URL. The first leads to the primary.
    links: [Link; 2],
}

impl Database {
    pub async fn start() -> Option<Self> {
        let primary = Postgres::own().await?;
        primary.commit_synchronously().await;
        let standby = primary.standby().await;
        Some(Self {
            links: [
                Link::to(primary.port()).await,
                Link::to(standby.port()).await,
            ],
            primary,
            standby,
        })
    }

    async fn fail_over(&mut self) {
        self.primary.kill().await;
        self.standby.promote().await;
        let next_standby = self.standby.standby().await;
        self.primary = std::mem::replace(&mut self.standby, next_standby);
        self.links.swap(0, 1);
        self.links[1].point_at(self.standby.port());
    }
}

impl Cluster {
    /// Two nodes on Postgres, or one on SQLite.
    pub async fn start(database: Option<Database>, seed: u64) -> Self {
        let (setup, count) = match &database {
            Some(database) => {
                let ports = database.links.each_ref().map(|link| link.port);
                (Setup::postgres(&url_of_hosts(&ports)), 2)
            }
            None => (Setup::sqlite(), 1),
        };
        let setup = setup
            .with_program_from("BERTH_CRASH_PROGRAM")
            .with("task_lease", "1s")
            .with("subscription_grace", "20s")
            .with_own_code();
        let nodes = join_all((0..count).map(|_| setup.start())).await;
        let links = join_all(nodes.iter().map(|node| Link::to_url(&node.mcp_url))).await;
        let upstreams: Vec<_> = links.iter().map(Link::http_url).collect();
        let relay = Relay::start(setup.clone(), &["--upstream", &upstreams.join(",")]).await;
        Self {
            nodes,
            relay,
            links,
            setup,
            database,
            rng: Rng::with_seed(seed),
        }
    }

    pub fn urls(&self) -> Vec<(String, String)> {
        let urls = |node: &Berth| (node.mcp_url.clone(), node.admin_url.clone());
        self.nodes.iter().map(urls).collect()
    }

    /// Returns once all that it has stopped runs again.
    pub async fn suffer(&mut self, fault: Fault, urls: &Urls) {
        let victim = self.rng.usize(..self.nodes.len());
        match fault {
            Fault::KillNode => {
                self.nodes[victim].kill().await;
                self.replace(victim, urls).await;
            }
            Fault::KillAllNodes | Fault::KillAndForget => {
                join_all(self.nodes.iter_mut().map(Berth::kill)).await;
                if fault == Fault::KillAndForget {
                    self.setup.sql("DELETE FROM subscriptions").await;
                }
                for index in 0..self.nodes.len() {
                    self.replace(index, urls).await;
                }
            }
            Fault::RollNodes => {
                for index in 0..self.nodes.len() {
                    self.nodes[index].signal(Signal::TERM);
                    assert!(self.nodes[index].exited().await);
                    self.replace(index, urls).await;
                }
            }
            Fault::FreezeNode => {
                self.nodes[victim].signal(Signal::STOP);
                let time = Duration::from_millis(self.rng.u64(..LONGEST_FREEZE_MS));
                tokio::time::sleep(time).await;
                self.nodes[victim].signal(Signal::CONT);
            }
            Fault::CutConnections => {
                let to_postgres = self.database.iter().flat_map(|database| &database.links);
                self.links.iter().chain(to_postgres).for_each(Link::cut);
            }
            Fault::KillPostgres => {
                let primary = &mut self.database.as_mut().unwrap().primary;
                primary.kill().await;
                primary.start(&[]).await;
            }
            Fault::FailOver => self.database.as_mut().unwrap().fail_over().await,
        }
    }

    async fn replace(&mut self, index: usize, urls: &Urls) {
        self.nodes[index] = self.setup.start().await;
        let port = url::Url::parse(&self.nodes[index].mcp_url).unwrap().port();
        self.links[index].point_at(port.unwrap());
        urls.replace(self.urls());
    }
}
