-- A JSON list of the settings that changed, each with its old and new value.
ALTER TABLE audit ADD COLUMN changes TEXT;

ALTER TABLE tasks ADD COLUMN owner_name TEXT;

-- None of these tables refers to a tenant's row, since they outlive it.

-- An id starts with the call's time as 12 hex digits, so the order of ids is that of time.
CREATE TABLE call_records (
    id TEXT PRIMARY KEY,
    tenant_id BIGINT NOT NULL,
    -- Stands for the principal, for strangers or for sampled calls, among which room is shared.
    source BIGINT NOT NULL,
    at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    server TEXT NOT NULL,
    method TEXT,
    tool TEXT,
    principal TEXT,
    principal_name TEXT,
    plugin TEXT,
    version BIGINT,
    node TEXT NOT NULL,
    duration_micros BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT,
    trace_id TEXT,
    task_status TEXT,
    detail TEXT,
    logs TEXT
);
CREATE INDEX call_records_by_tenant ON call_records (tenant_id, id, source);
CREATE INDEX call_records_by_expiry ON call_records (expires_at);

-- A day is counted from 1970, in UTC.
CREATE TABLE usage_days (
    tenant TEXT NOT NULL,
    day BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    principal TEXT NOT NULL,
    principal_name TEXT,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    cpu_micros BIGINT NOT NULL,
    bytes_in BIGINT NOT NULL,
    bytes_out BIGINT NOT NULL,
    PRIMARY KEY (tenant, day, tenant_id, server, tool, principal)
) WITHOUT ROWID;
CREATE INDEX usage_days_by_day ON usage_days (day);

-- The sums of usage_days, for reports on all tenants.
CREATE TABLE tenant_days (
    day BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    cpu_micros BIGINT NOT NULL,
    bytes_in BIGINT NOT NULL,
    bytes_out BIGINT NOT NULL,
    PRIMARY KEY (day, tenant_id)
) WITHOUT ROWID;
CREATE INDEX tenant_days_by_tenant ON tenant_days (tenant, day);

-- The last half hour. The tenant 0 is the sum of all.
CREATE TABLE tenant_minutes (
    minute BIGINT NOT NULL,
    tenant_id BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    PRIMARY KEY (minute, tenant_id)
) WITHOUT ROWID;

-- One row for each running process.
CREATE TABLE nodes (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    is_leaving BIGINT NOT NULL,
    -- The number of its last batch of usage, so that one which is sent again is not added twice.
    last_batch BIGINT NOT NULL
);

-- What all nodes together have admitted under a quota or a rate.
CREATE TABLE shared_counters (
    tenant_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    value BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name)
) WITHOUT ROWID;
