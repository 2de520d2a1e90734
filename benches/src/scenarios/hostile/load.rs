//! The running phase of a case: clients that each repeat one thing until their thread ends.

use std::{cell::Cell, rc::Rc, time::Duration};

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use tokio::time::{Instant, sleep, sleep_until};

use super::stage::Stage;

/// Clients start this far apart, so that they do not come in waves.
const START_GAP: Duration = Duration::from_micros(200);
/// A load whose clients are all turned away tries again this often, and so never spins.
const RETRIES_PER_SECOND: u32 = 2000;
const SHORTEST_RETRY_PAUSE: Duration = Duration::from_millis(100);

type Attempt = Rc<dyn Fn(Rc<Stage>) -> LocalBoxFuture<'static, Result<()>>>;

struct Client {
    period: Duration,
    attempt: Attempt,
}

#[derive(Default)]
pub struct Load {
    clients: Vec<Client>,
    pub owes_proof: bool,
}

impl Load {
    /// A load that counts for nothing until it has checked a change or measured a scrape.
    pub fn owing_proof() -> Self {
        Self {
            clients: Vec::new(),
            owes_proof: true,
        }
    }

    /// Adds clients that each begin `attempt` at most once in `period`. Every attempt gets a number
    /// of its own, counted from 0.
    pub fn repeat(
        &mut self,
        clients: usize,
        period: Duration,
        attempt: impl AsyncFn(&Stage, usize) -> Result<()> + 'static,
    ) {
        let attempt = Rc::new(attempt);
        let next_number = Cell::new(0);
        let attempt: Attempt = Rc::new(move |stage| {
            let attempt = attempt.clone();
            let number = next_number.replace(next_number.get() + 1);
            Box::pin(async move { attempt(&stage, number).await })
        });
        for _ in 0..clients {
            let attempt = attempt.clone();
            self.clients.push(Client { period, attempt });
        }
    }

    /// Starts the clients as tasks of this thread.
    pub async fn start(self, stage: Stage) {
        let stage = Rc::new(stage);
        let retry_pause = Duration::from_secs(self.clients.len() as u64) / RETRIES_PER_SECOND;
        let retry_pause = retry_pause.max(SHORTEST_RETRY_PAUSE);
        let mut due = Instant::now();
        for client in self.clients {
            due += START_GAP;
            if due > Instant::now() {
                sleep_until(due).await;
            }
            tokio::task::spawn_local(client.run(stage.clone(), retry_pause));
        }
    }
}

impl Client {
    async fn run(self, stage: Rc<Stage>, retry_pause: Duration) {
        loop {
            let began = Instant::now();
            let outcome = (self.attempt)(stage.clone()).await;
            stage.tally.record(&outcome);
            match outcome {
                Ok(()) => sleep_until(began + self.period).await,
                Err(_) => sleep(retry_pause).await,
            }
        }
    }
}
