//! Ends the process when a loop that it depends on has ended.
//!
//! A node without one of them would pass its probes while it loses work. Its supervisor can only
//! restart what has exited.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;

/// `EX_SOFTWARE` of sysexits.h.
const EXIT_STATUS: i32 = 70;

/// Runs a loop that must neither return nor panic. Dropping the future stops it without harm.
pub async fn task(name: &'static str, work: impl Future<Output = ()>) {
    let _ = AssertUnwindSafe(work).catch_unwind().await;
    exit(name)
}

/// The same for a thread's whole work.
pub fn thread(name: &'static str, work: impl FnOnce()) -> impl FnOnce() {
    move || {
        let _ = catch_unwind(AssertUnwindSafe(work));
        exit(name)
    }
}

fn exit(name: &str) -> ! {
    // Past the log's queue, whose own thread may be the one that has ended.
    let line = format!("error: the loop of {name} has ended, so berth exits\n");
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    std::process::exit(EXIT_STATUS)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASE: &str = "VITAL_TEST_CASE";

    /// Runs itself again for each case, since each ends its process.
    #[tokio::test]
    async fn a_loop_that_ends_or_panics_ends_the_process() {
        match std::env::var(CASE).as_deref() {
            Ok("returns") => _ = tokio::spawn(task("a task", async {})).await,
            Ok("panics") => _ = tokio::spawn(task("a task", async { panic!() })).await,
            Ok("thread") => _ = std::thread::spawn(thread("a thread", || panic!())).join(),
            _ => ["returns", "panics", "thread"]
                .into_iter()
                .for_each(run_case),
        }
    }

    fn run_case(case: &str) {
        let ran = std::process::Command::new(std::env::current_exe().unwrap())
            .arg("a_loop_that_ends_or_panics_ends_the_process")
            .env(CASE, case)
            .output()
            .unwrap();
        assert_eq!(ran.status.code(), Some(EXIT_STATUS), "{case}");
        assert!(String::from_utf8_lossy(&ran.stderr).contains("has ended, so berth exits"));
    }

    #[tokio::test]
    async fn a_loop_that_is_stopped_does_not() {
        let running = tokio::spawn(task("a task", std::future::pending()));
        tokio::task::yield_now().await;
        running.abort();
        assert!(running.await.unwrap_err().is_cancelled());
    }
}
