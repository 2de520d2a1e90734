//! A program is compiled code with its limits and grants. Instances are made from a program, and
//! are reused only within it.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    affinity::Affinity,
    capabilities::logs::Journal,
    code::{Code, Entry},
    code_cache::CodeSlot,
    config::{Grants, Owner, ProgramConfig, ProgramLimits},
    context::CallContext,
    fault::Fault,
    idle::IdleInstances,
    instance::Instance,
    load_error::LoadError,
    runtime::Sandbox,
    server::wanted_instances,
    step::{StepError, StepInput, StepResult, read_returned},
};
use crate::{
    protocol::LogLevel,
    scheduler::{current_worker, timeout},
    tenancy::TenantHandle,
};

pub struct Program {
    sandbox: Arc<Sandbox>,
    code: Arc<CodeSlot>,
    config: Arc<ProgramConfig>,
    idle: Arc<IdleInstances>,
}

impl Program {
    pub fn new(sandbox: &Arc<Sandbox>, code: Arc<CodeSlot>, config: ProgramConfig) -> Arc<Self> {
        let idle = IdleInstances::new(config.owner.tenant.tenant_id(), sandbox.workers);
        Arc::new(Self {
            sandbox: sandbox.clone(),
            code,
            config: Arc::new(config),
            idle,
        })
    }

    /// The same code and grants, with instances that are another tenant's own.
    pub fn lent_to(&self, tenant: Arc<TenantHandle>) -> Arc<Self> {
        let config = ProgramConfig {
            owner: Owner {
                tenant,
                ..self.config.owner.clone()
            },
            limits: self.config.limits.clone(),
            grants: self.config.grants.clone(),
        };
        Self::new(&self.sandbox, self.code.clone(), config)
    }

    pub fn owner(&self) -> &Owner {
        &self.config.owner
    }

    /// Whether its instances are the same as those that these limits and grants would give.
    pub fn is_configured_with(&self, limits: &ProgramLimits, grants: &Grants) -> bool {
        self.config.limits == *limits && self.config.grants == *grants
    }

    pub fn limits(&self) -> &ProgramLimits {
        &self.config.limits
    }

    pub fn tenant(&self) -> &TenantHandle {
        &self.config.owner.tenant
    }

    pub fn journal(&self) -> &Arc<Journal> {
        &self.config.owner.journal
    }

    pub fn loaded_code(&self) -> Option<&Code> {
        self.code.loaded()
    }

    pub fn code_slot(&self) -> &Arc<CodeSlot> {
        &self.code
    }

    /// Loads the code, and returns it with what is left of `time`. It waits for half of that at most,
    /// since a step that is refused can be tried again, and one that is cut off cannot.
    async fn load_code(&self, time: Duration) -> Result<(&Code, Duration), Fault> {
        let started = Instant::now();
        let tenant = &self.config.owner.tenant;
        let loading = self.sandbox.code_cache.load(&self.code, tenant);
        match tokio::time::timeout(time / 2, loading).await {
            Ok(Ok(())) => {}
            Ok(Err(LoadError::Store(error))) => return Err(Fault::Store(error)),
            Ok(Err(LoadError::Bad(fault))) => return Err(Fault::Unloadable(fault)),
            Ok(Err(LoadError::Busy | LoadError::NoMemory | LoadError::Node(_))) | Err(_) => {
                return Err(Fault::NotReady);
            }
        }
        let code = self.loaded_code().expect("it was just loaded");
        Ok((code, time.saturating_sub(started.elapsed())))
    }

    /// Starts a new instance, which shows that one can be started, and returns its manifest.
    ///
    /// A component that knows nothing of berth has its manifest derived from its `bytes`. Without
    /// them the answer is `None`. The code must have been loaded.
    pub async fn describe(&self, bytes: Option<&[u8]>) -> Result<Option<String>, Fault> {
        let copy = self.sandbox.code_cache.copy_for_one_use(&self.code).await;
        let code = copy
            .as_ref()
            .or(self.loaded_code())
            .ok_or(Fault::NotReady)?;
        let context = Arc::default();
        let describing = pin!(async {
            let mut instance = self.instantiate(code, &context).await?;
            instance.describe().await
        });
        let described = self.within(self.limits().timeout, describing).await?;
        Ok(described.or_else(|| code.derived_manifest(bytes?)))
    }

    /// Runs one step for at most `time`, in an idle instance or a new one. An instance that faults,
    /// or whose call is dropped, is never used again. `plan` is for an adapter.
    pub async fn step(
        &self,
        step: &StepInput,
        plan: Option<&str>,
        context: &Arc<CallContext>,
        time: Duration,
    ) -> Result<StepResult<String>, StepError> {
        let (code, time) = match self.loaded_code() {
            Some(code) => (code, time),
            None => Box::pin(self.load_code(time)).await?,
        };
        let worker = current_worker().unwrap_or(0);
        let tokens = context.user_tokens_for(self.config.owner.plugin_id);
        let user = tokens.map(|tokens| tokens.user);
        let running = async {
            let take = |affinity| self.idle.take(worker, affinity, user);
            let idle = match code.entry {
                Entry::Server(_) => wanted_instances(step, context)
                    .into_iter()
                    .flatten()
                    .find_map(take),
                _ => take(Affinity::Any),
            };
            let since_last_miss = idle.is_none().then(|| self.idle.note_miss());
            let mut instance = match idle {
                Some(instance) => instance,
                None => Box::pin(self.instantiate(code, context)).await?,
            };
            let returned = instance.run_step(code, step, plan, context).await?;
            if self.keeps(&instance, since_last_miss) {
                self.idle.put(worker, instance, user, &self.sandbox.idle);
            }
            Ok(returned)
        };
        let returned = self.within(time, pin!(running)).await?;
        self.tenant().note_success();
        read_returned(returned).await
    }

    /// `since_last_miss` is given for an instance that is new.
    fn keeps(&self, instance: &Instance, since_last_miss: Option<Duration>) -> bool {
        if !self.limits().reuses_instances || !instance.is_worth_keeping() {
            return false;
        }
        let must_compete = instance.is_cheap() && self.tenant().shares().instances.is_budget_full();
        let interval = since_last_miss.filter(|_| must_compete);
        interval.is_none_or(|interval| self.sandbox.idle.has_place_for(interval))
    }

    /// Counts a fault and writes it to the plugin's log.
    pub fn report(&self, fault: &Fault, context: &CallContext) {
        self.sandbox.count(fault);
        self.journal()
            .log(LogLevel::Error, "host", &fault.to_string(), &context.trace);
    }

    /// Epochs interrupt only guest code, so the deadline is kept out here, where it covers host
    /// calls too.
    async fn within<T>(
        &self,
        time: Duration,
        work: Pin<&mut impl Future<Output = Result<T, Fault>>>,
    ) -> Result<T, Fault> {
        let timed = timeout(time, self.sandbox.ticker.during(work)).await;
        timed.unwrap_or(Err(Fault::Deadline(self.limits().timeout)))
    }

    async fn instantiate(
        &self,
        code: &Code,
        context: &Arc<CallContext>,
    ) -> Result<Box<Instance>, Fault> {
        let mut refusals = 0;
        loop {
            let idle = self.sandbox.idle.clone();
            match Instance::start(code, &self.config, idle, context).await {
                Err(Fault::NoRoom(resource)) => {
                    refusals += 1;
                    if !self.tenant().wait_to_retry(refusals).await {
                        return Err(Fault::NoRoom(resource));
                    }
                }
                started => return started,
            }
        }
    }
}
