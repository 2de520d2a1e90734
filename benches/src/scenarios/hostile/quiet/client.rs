//! Does one piece of the quiet tenant's work, and verifies the answer. It never tries again.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{QuietTenant, TENANT, UPLOAD_SERVER, Work};
use crate::{
    client::{Call, Connection, Expected, Request, Response, encode},
    components::salted,
    scenarios::hostile::{
        answer::{check_status, result_of, text_of},
        wire::admin_request,
    },
    servers::ADMIN_TOKEN,
};

const LARGE_CALL_BYTES: usize = 300_000;
const TASK_POLL_PERIOD: Duration = Duration::from_millis(5);

/// Shared by all measurements, so that no upload repeats an earlier one.
static NEXT_SALT: AtomicUsize = AtomicUsize::new(0);

pub struct QuietClient {
    tenant: QuietTenant,
    mcp: Pool,
    admin: Pool,
    call: RefCell<Request>,
    large_call: RefCell<Request>,
    write: RefCell<Request>,
    probes_readiness: Cell<bool>,
}

impl QuietClient {
    pub fn new(tenant: QuietTenant) -> Self {
        let prepare = |call| RefCell::new(Request::new(&tenant.endpoint, &call, 0));
        let note = json!({"name": "list", "text": "milk, bread and tea"});
        let saved = Expected::Text("saved list".into());
        Self {
            mcp: Pool::new(tenant.endpoint.address),
            admin: Pool::new(tenant.admin_address),
            call: prepare(Call::short_echo()),
            large_call: prepare(Call::echo(LARGE_CALL_BYTES)),
            write: prepare(Call::tool("note_set", note, saved)),
            probes_readiness: Cell::new(false),
            tenant,
        }
    }

    /// With `is_new` the work begins on a new connection. Probes and the operator always do.
    pub async fn perform(&self, work: Work, is_new: bool) -> Result<()> {
        match work {
            Work::Call => self.call(&self.call, is_new).await,
            Work::LargeCall => self.call(&self.large_call, is_new).await,
            Work::Write => self.call(&self.write, is_new).await,
            Work::Task => self.task(is_new).await,
            Work::Upload => self.upload(is_new).await,
            Work::Probe => self.probe().await,
            Work::Operator => self.operate().await,
        }
    }

    async fn call(&self, request: &RefCell<Request>, is_new: bool) -> Result<()> {
        let bytes = request.borrow().http1.clone();
        let response = self.mcp.exchange(&bytes, is_new).await?;
        check_status(&response)?;
        request.borrow_mut().judge(&response)?;
        Ok(())
    }

    async fn task(&self, is_new: bool) -> Result<()> {
        let mut task = self.ask(&Call::countdown_task(1, 0), is_new).await?;
        let poll = Call::get_task(&task["taskId"]);
        while task["status"] == "working" {
            tokio::time::sleep(TASK_POLL_PERIOD).await;
            task = self.ask(&poll, false).await?;
        }
        let is_right = text_of(&task["result"]) == "counted down from 1";
        ensure!(
            task["status"] == "completed" && is_right,
            "it ended as {task}"
        );
        Ok(())
    }

    async fn ask(&self, call: &Call, is_new: bool) -> Result<Value> {
        let request = Request::new(&self.tenant.endpoint, call, 0);
        result_of(&self.mcp.exchange(&request.http1, is_new).await?)
    }

    async fn upload(&self, is_new: bool) -> Result<()> {
        let tenant = &self.tenant;
        let version = salted(&tenant.demo, NEXT_SALT.fetch_add(1, Ordering::Relaxed));
        let path = format!("/v1/tenants/{TENANT}/servers/{UPLOAD_SERVER}/plugins/main");
        let request = admin_request(
            tenant.admin_address,
            &tenant.admin_key,
            "PUT",
            &path,
            &version,
        );
        check_status(&self.admin.exchange(&request, is_new).await?)
    }

    async fn probe(&self) -> Result<()> {
        let is_readiness = self.probes_readiness.replace(!self.probes_readiness.get());
        let path = if is_readiness { "/readyz" } else { "/healthz" };
        let address = self.tenant.metrics_address;
        let request = encode("GET", address, path, &[], &[]);
        check_status(&exchange_on_new(address, &request).await?)
    }

    async fn operate(&self) -> Result<()> {
        let address = self.tenant.admin_address;
        let path = format!("/v1/tenants/{TENANT}");
        let request = admin_request(address, ADMIN_TOKEN, "GET", &path, &[]);
        check_status(&exchange_on_new(address, &request).await?)
    }
}

async fn exchange_on_new(address: SocketAddr, request: &[u8]) -> Result<Response> {
    Connection::open(address).await?.exchange(request).await
}

/// Keep-alive connections, used in turn so that none is idle for long.
struct Pool {
    address: SocketAddr,
    idle: RefCell<VecDeque<Connection>>,
}

impl Pool {
    fn new(address: SocketAddr) -> Self {
        Self {
            address,
            idle: RefCell::default(),
        }
    }

    async fn exchange(&self, request: &[u8], is_new: bool) -> Result<Response> {
        if is_new {
            return exchange_on_new(self.address, request).await;
        }
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => Connection::open(self.address).await?,
        };
        let response = connection.exchange(request).await?;
        // The daemon may close the connection after a refusal.
        if response.head.status == 200 {
            self.idle.borrow_mut().push_back(connection);
        }
        Ok(response)
    }

    /// Like any HTTP client, it passes over connections that were closed while they were idle.
    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.borrow_mut();
        std::iter::from_fn(|| idle.pop_front()).find(Connection::is_reusable)
    }
}
