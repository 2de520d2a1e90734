//! One request's way from node to node: each is tried once, and then all again after a pause.

use std::{net::SocketAddr, time::Duration};

use super::{
    node::{InUse, Load},
    nodes::Nodes,
};
use crate::access::random;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Search {
    tried: Vec<SocketAddr>,
    pauses: u32,
}

impl Search {
    /// A node that has not been tried since the last pause.
    pub fn untried(&mut self, nodes: &Nodes, load: Load) -> Option<InUse> {
        let chosen = nodes.choose(load, &self.tried)?;
        self.tried.push(chosen.node.address);
        Some(chosen)
    }

    /// Waits for a node as long as it takes.
    pub async fn next(&mut self, nodes: &Nodes, load: Load) -> InUse {
        loop {
            if let Some(chosen) = self.untried(nodes, load) {
                return chosen;
            }
            self.pause().await;
            nodes.any_usable().await;
        }
    }

    pub async fn pause(&mut self) {
        self.tried.clear();
        tokio::time::sleep(pause_after(self.pauses)).await;
        self.pauses += 1;
    }
}

/// It doubles each time. Half of it is random, so that streams which lost one node drift apart.
fn pause_after(pauses: u32) -> Duration {
    let most = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(pauses));
    let [jitter] = random();
    most.min(LONGEST_PAUSE)
        .mul_f32(0.5 + f32::from(jitter) / 512.0)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_differ() {
        for (pauses, most) in [
            (0, FIRST_PAUSE),
            (3, 8 * FIRST_PAUSE),
            (1000, LONGEST_PAUSE),
        ] {
            let drawn: HashSet<_> = (0..100).map(|_| pause_after(pauses)).collect();
            assert!(drawn.len() > 10);
            let allowed = most.mul_f32(0.49)..=most;
            assert!(
                drawn.iter().all(|pause| allowed.contains(pause)),
                "{drawn:?}"
            );
        }
    }
}
