//! One version of one plugin with its limits and grants: what instances are made from and reused in.

use std::{
    collections::BTreeMap,
    pin::{Pin, pin},
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    CallContext, Code, Fault, Journal, LoadError, Sandbox, Shelf, Step, StepOutcome,
    egress::{Connections, Origin, SecretHeader},
    instance::Instance,
};
use crate::{
    protocol::LogLevel,
    shard::{Account, current_worker, timeout},
};

/// How long a call waits for a node that must compile the plugin first.
const LOAD_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq)]
pub struct ProgramLimits {
    pub timeout: Duration,
    pub memory_bytes: usize,
    pub result_bytes: usize,
    pub kv_bytes: i64,
    pub tenant_stored_bytes: i64,
    pub reuses_instances: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Grants {
    pub config: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
    pub allowed_hosts: Vec<Origin>,
    pub secret_headers: Vec<SecretHeader>,
}

/// Whose a program is.
#[derive(Clone)]
pub struct Tenancy {
    pub account: Arc<Account>,
    pub connections: Arc<Connections>,
    pub server_id: i64,
    pub journal: Arc<Journal>,
}

/// What a program's instances share. Apart from `Program`, which owns them, to avoid a cycle.
pub(super) struct Terms {
    pub sandbox: Arc<Sandbox>,
    pub tenancy: Tenancy,
    pub limits: ProgramLimits,
    pub grants: Grants,
}

/// Instances, with when each was last used.
type IdleStack = Vec<(Instant, Box<Instance>)>;

pub struct Program {
    pub(super) terms: Arc<Terms>,
    shelf: Arc<Shelf>,
    /// A stack for each worker, so that they do not contend.
    pub(super) idle: Box<[Mutex<IdleStack>]>,
    /// Whether the sandbox's list of programs with idle instances has it.
    pub(super) listed: AtomicBool,
}

impl Program {
    pub fn new(
        sandbox: &Arc<Sandbox>,
        shelf: Arc<Shelf>,
        tenancy: Tenancy,
        limits: ProgramLimits,
        grants: Grants,
    ) -> Arc<Self> {
        let idle = (0..sandbox.workers).map(|_| Mutex::default()).collect();
        let terms = Arc::new(Terms {
            sandbox: sandbox.clone(),
            tenancy,
            limits,
            grants,
        });
        Arc::new(Self {
            terms,
            shelf,
            idle,
            listed: false.into(),
        })
    }

    /// Whether its instances could go on under these terms.
    pub fn has_terms(&self, limits: &ProgramLimits, grants: &Grants) -> bool {
        self.terms.limits == *limits && self.terms.grants == *grants
    }

    pub fn limits(&self) -> &ProgramLimits {
        &self.terms.limits
    }

    pub fn journal(&self) -> &Arc<Journal> {
        &self.terms.tenancy.journal
    }

    pub fn loaded_code(&self) -> Option<&Code> {
        self.shelf.loaded()
    }

    pub async fn code(&self) -> Result<&Code, Fault> {
        if let Some(code) = self.loaded_code() {
            return Ok(code);
        }
        match Box::pin(tokio::time::timeout(
            LOAD_PATIENCE,
            self.terms.sandbox.library.load(&self.shelf),
        ))
        .await
        {
            Ok(Ok(code)) => Ok(code),
            Ok(Err(LoadError::Store(error))) => Err(Fault::Store(error)),
            Ok(Err(LoadError::Busy)) | Err(_) => Err(Fault::NoInstance),
            Ok(Err(error)) => Err(Fault::Unloadable(error.to_string())),
        }
    }

    /// Starts a new instance, which shows that one can be started, and runs `describe` if it has it.
    pub async fn describe(&self) -> Result<Option<String>, Fault> {
        let (code, context) = (self.code().await?, Arc::default());
        let described = async { self.instantiate(code, &context).await?.describe().await };
        self.within(self.terms.limits.timeout, pin!(described))
            .await
    }

    /// An instance that faults, or whose call is dropped, is never used again.
    pub async fn step(
        self: &Arc<Self>,
        step: &Step,
        context: &Arc<CallContext>,
        time: Duration,
    ) -> Result<StepOutcome, Fault> {
        let (code, home) = (self.code().await?, current_worker().unwrap_or(0));
        let running = pin!(async {
            let mut instance = match self.take_idle(home) {
                Some(instance) => instance,
                None => Box::pin(self.instantiate(code, context)).await?,
            };
            let outcome = instance.handle(code, step, context).await?;
            if self.terms.limits.reuses_instances && instance.is_worth_keeping() {
                self.idle[home].lock().push((Instant::now(), instance));
                self.terms.sandbox.idle.list(self);
            }
            Ok(outcome)
        });
        self.within(time, running).await
    }

    /// Counts a fault and tells the plugin's log.
    pub fn report(&self, fault: &Fault, context: &CallContext) {
        self.terms.sandbox.faults[fault.kind()].inc();
        self.journal()
            .log(LogLevel::Error, "host", &fault.to_string(), &context.trace);
    }

    /// Epochs interrupt only guest code, so the deadline is kept out here, where it covers host calls too.
    async fn within<T>(
        &self,
        time: Duration,
        work: Pin<&mut impl Future<Output = Result<T, Fault>>>,
    ) -> Result<T, Fault> {
        let timed = timeout(time, self.terms.sandbox.ticker.during(work)).await;
        timed.unwrap_or(Err(Fault::Deadline(self.terms.limits.timeout)))
    }

    fn take_idle(&self, home: usize) -> Option<Box<Instance>> {
        let (before, from_home) = self.idle.split_at(home);
        from_home
            .iter()
            .chain(before)
            .find_map(|stack| stack.lock().pop())
            .map(|(_, instance)| instance)
    }

    async fn instantiate(
        &self,
        code: &Code,
        context: &Arc<CallContext>,
    ) -> Result<Box<Instance>, Fault> {
        loop {
            match Instance::start(code, &self.terms, context).await {
                Err(Fault::NoInstance) if self.terms.sandbox.idle.evict_oldest(None) => {}
                started => return started,
            }
        }
    }
}
