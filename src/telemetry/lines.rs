//! A thread that writes lines, so that a slow disk or pipe stalls no worker.

use std::{
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use prometheus::IntCounter;

use super::{Metrics, Queue};
use crate::vital;

const CAPACITY: usize = 16_384;

enum Entry {
    Line(Vec<u8>),
    Flushed(crossbeam_channel::Sender<()>),
}

#[derive(Clone)]
pub(super) struct LineWriter {
    queue: Arc<Queue<Entry>>,
    dropped: IntCounter,
}

impl LineWriter {
    pub fn start(
        name: &str,
        metrics: &Metrics,
        sink: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let dropped = metrics.counter(
            &format!("berth_{name}_dropped_total"),
            "Lines lost to a full queue or a failed write.",
        );
        let writer = Self {
            queue: Queue::new(metrics.queue(name, CAPACITY)),
            dropped,
        };
        let thread = writer.clone();
        std::thread::Builder::new()
            .name(format!("berth-{name}"))
            .spawn(vital::thread("a log", move || thread.run(sink)))?;
        Ok(writer)
    }

    fn run(&self, mut sink: impl Write) {
        const BATCH: usize = 256;
        loop {
            let first = self.queue.pop_blocking();
            let mut batch = Vec::new();
            let mut lines = 0;
            let mut waiters = Vec::new();
            for entry in std::iter::once(first)
                .chain(std::iter::from_fn(|| self.queue.try_pop()))
                .take(BATCH)
            {
                match entry {
                    Entry::Line(line) => {
                        batch.extend(line);
                        lines += 1;
                    }
                    Entry::Flushed(waiter) => waiters.push(waiter),
                }
            }
            // One write of whole lines, since two processes share the file during a hot restart.
            if sink.write_all(&batch).is_err() {
                self.dropped.inc_by(lines);
            }
            drop(waiters);
        }
    }

    pub fn write_line(&self, line: Vec<u8>) {
        if self.queue.push(Entry::Line(line)).is_err() {
            self.dropped.inc();
        }
    }

    /// Blocks, for a second at most, until what was queued is written.
    pub fn flush_queued(&self) {
        let (waiter, flushed) = crossbeam_channel::bounded(0);
        if self.queue.push(Entry::Flushed(waiter)).is_ok() {
            let _ = flushed.recv_timeout(Duration::from_secs(1));
        }
    }
}

/// `tracing` writes each event in one call.
impl Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.write_line(line.to_vec());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
