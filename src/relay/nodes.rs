//! All the nodes that the relay knows, and the choice among them.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::RwLock;
use tokio::sync::watch;

use super::{
    node::{Health, InUse, Load, Node},
    upstream::Upstream,
};
use crate::telemetry::Family;

pub struct Nodes {
    all: RwLock<Vec<Arc<Node>>>,
    /// The health of the best node. It is sent again whenever any node's changes.
    best: watch::Sender<Health>,
    /// Where the next choice starts, so that equal nodes take turns.
    turn: AtomicUsize,
    tls: rustls::ClientConfig,
}

impl Nodes {
    pub(super) fn new(tls: rustls::ClientConfig) -> Self {
        Self {
            all: RwLock::default(),
            best: watch::Sender::new(Health::Down),
            turn: 0.into(),
            tls,
        }
    }

    /// Makes these the nodes of an upstream, and returns those that are new.
    pub(super) fn set_addresses(
        &self,
        upstream: &Upstream,
        addresses: &[SocketAddr],
    ) -> Vec<Arc<Node>> {
        let mut all = self.all.write();
        let is_gone =
            |node: &mut Arc<Node>| node.upstream == *upstream && !addresses.contains(&node.address);
        let gone: Vec<_> = all.extract_if(.., is_gone).collect();
        let mut added = Vec::new();
        for &address in addresses {
            if !all.iter().any(|node| node.address == address) {
                let node = Arc::new(Node::new(upstream.clone(), address, &self.tls));
                all.push(node.clone());
                added.push(node);
            }
        }
        drop(all);
        for node in gone {
            tracing::info!(node = %node.address, "a node is no longer an address of its name");
            node.retire();
            self.announce();
        }
        added
    }

    pub(super) fn set_health(&self, node: &Node, health: Health, reason: &str) {
        if node.set_health(health) {
            tracing::info!(node = %node.address, state = health.as_str(), reason, "a node's state");
            self.announce();
        }
    }

    fn announce(&self) {
        self.best.send_modify(|best| {
            let healths = self.all.read().iter().map(|node| node.health()).max();
            *best = healths.unwrap_or(Health::Down);
        });
    }

    pub fn has_usable(&self) -> bool {
        *self.best.borrow() > Health::Down
    }

    pub async fn any_usable(&self) {
        let _ = self
            .best
            .subscribe()
            .wait_for(|best| *best > Health::Down)
            .await;
    }

    /// Resolves once another node is in better health than this one.
    pub(super) async fn better_than(&self, node: &Node) {
        let _ = self
            .best
            .subscribe()
            .wait_for(|best| *best > node.health())
            .await;
    }

    /// Of the nodes in the best health, the least loaded that has not been tried.
    pub(super) fn choose(&self, load: Load, tried: &[SocketAddr]) -> Option<InUse> {
        let best = (*self.best.borrow()).max(Health::Silent);
        let all = self.all.read();
        let first = self.turn.fetch_add(1, Relaxed) % all.len().max(1);
        let candidates = all[first..].iter().chain(&all[..first]);
        let chosen = candidates
            .filter(|node| node.health() >= best && !tried.contains(&node.address))
            .min_by_key(|node| node.load(load))?;
        Some(chosen.use_for(load))
    }

    pub(super) fn family(&self) -> Family {
        let mut family = Family::gauge("berth_relay_nodes", "The relay's nodes, by their state.");
        let all = self.all.read();
        for health in Health::ALL {
            let count = all.iter().filter(|node| node.health() == health).count();
            family.add(&[("state", health.as_str())], count as f64);
        }
        family
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::discovery::tls_config;

    fn address(port: u16) -> SocketAddr {
        ([127, 0, 0, 1], port).into()
    }

    fn upstream() -> Upstream {
        "http://berth".parse().unwrap()
    }

    fn nodes_in(healths: &[Health]) -> (Nodes, Vec<Arc<Node>>) {
        let nodes = Nodes::new(tls_config(false).unwrap());
        let addresses: Vec<_> = (0..healths.len() as u16).map(address).collect();
        let added = nodes.set_addresses(&upstream(), &addresses);
        for (node, health) in added.iter().zip(healths) {
            nodes.set_health(node, *health, "");
        }
        (nodes, added)
    }

    fn port_of(chosen: Option<InUse>) -> Option<u16> {
        chosen.map(|chosen| chosen.node.address.port())
    }

    #[test]
    fn only_the_healthiest_are_chosen_and_never_one_that_is_down() {
        let (nodes, all) = nodes_in(&[Health::Down, Health::Silent, Health::NoStore]);
        assert_eq!(port_of(nodes.choose(Load::Call, &[])), Some(2));
        assert_eq!(port_of(nodes.choose(Load::Call, &[address(2)])), None);
        nodes.set_health(&all[2], Health::Down, "");
        assert_eq!(port_of(nodes.choose(Load::Call, &[])), Some(1));
        nodes.set_health(&all[1], Health::Down, "");
        assert_eq!(port_of(nodes.choose(Load::Call, &[])), None);
    }

    #[test]
    fn streams_go_to_the_emptiest_node_and_calls_take_turns() {
        let (nodes, all) = nodes_in(&[Health::Ready; 2]);
        let _open: Vec<_> = (0..3).map(|_| all[0].use_for(Load::Stream)).collect();
        let ports = |load| [(); 2].map(|()| port_of(nodes.choose(load, &[])).unwrap());
        assert_eq!(ports(Load::Stream), [1, 1]);
        assert_eq!(ports(Load::Call), [0, 1]);
    }

    #[tokio::test]
    async fn a_node_that_its_name_no_longer_has_gives_way_to_the_new_one() {
        let (nodes, old) = nodes_in(&[Health::Ready]);
        assert!(nodes.set_addresses(&upstream(), &[address(0)]).is_empty());
        let new = nodes.set_addresses(&upstream(), &[address(7)]);
        assert!(!nodes.has_usable());
        nodes.set_health(&new[0], Health::Ready, "");
        nodes.better_than(&old[0]).await;
        assert_eq!(port_of(nodes.choose(Load::Stream, &[])), Some(7));
    }
}
