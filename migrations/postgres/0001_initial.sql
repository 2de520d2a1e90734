-- Times are milliseconds since 1970. Ids of tenants, servers and plugins are random, so none is reused.

CREATE TABLE meta (
    name TEXT COLLATE "C" PRIMARY KEY,
    value TEXT NOT NULL
);

-- Raised inside each transaction that changes the catalog, so revisions commit in order.
CREATE TABLE catalog_clock (
    revision BIGINT NOT NULL
);
INSERT INTO catalog_clock (revision) VALUES (0);

-- The latest revision of each tenant, deleted ones too. The empty name stands for blocked_digests.
CREATE TABLE catalog_changes (
    tenant TEXT COLLATE "C" PRIMARY KEY,
    revision BIGINT NOT NULL
);
CREATE INDEX catalog_changes_by_revision ON catalog_changes (revision);

CREATE TABLE audit (
    revision BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    tenant_id BIGINT,
    tenant TEXT COLLATE "C" NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE INDEX audit_by_tenant ON audit (tenant_id, revision);
CREATE INDEX audit_by_age ON audit (at);

CREATE TABLE blocked_digests (
    digest TEXT COLLATE "C" PRIMARY KEY,
    reason TEXT NOT NULL
);

CREATE TABLE tenants (
    id BIGINT PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE api_keys (
    id TEXT COLLATE "C" PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
    hash TEXT NOT NULL,
    settings TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX api_keys_by_tenant ON api_keys (tenant_id);

CREATE TABLE secrets (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
    name TEXT COLLATE "C" NOT NULL,
    sealed TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE servers (
    id BIGINT PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id) ON DELETE CASCADE,
    name TEXT COLLATE "C" NOT NULL,
    settings TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (tenant_id, name)
);

CREATE TABLE components (
    digest TEXT COLLATE "C" PRIMARY KEY,
    bytes BYTEA NOT NULL
);

CREATE TABLE plugins (
    id BIGINT PRIMARY KEY,
    server_id BIGINT NOT NULL REFERENCES servers (id) ON DELETE CASCADE,
    name TEXT COLLATE "C" NOT NULL,
    settings TEXT NOT NULL,
    -- 0 until the first upload.
    active_version BIGINT NOT NULL,
    staged_version BIGINT,
    staged_percent BIGINT NOT NULL,
    latest_version BIGINT NOT NULL,
    UNIQUE (server_id, name)
);

CREATE TABLE plugin_versions (
    plugin_id BIGINT NOT NULL REFERENCES plugins (id) ON DELETE CASCADE,
    version BIGINT NOT NULL,
    digest TEXT COLLATE "C" NOT NULL REFERENCES components (digest),
    size BIGINT NOT NULL,
    signature TEXT,
    created_at BIGINT NOT NULL,
    manifest TEXT NOT NULL,
    PRIMARY KEY (plugin_id, version)
);
CREATE INDEX plugin_versions_by_digest ON plugin_versions (digest);

-- Apart from plugins, since these change with every call.
CREATE TABLE plugin_usage (
    plugin_id BIGINT PRIMARY KEY REFERENCES plugins (id) ON DELETE CASCADE,
    calls BIGINT NOT NULL DEFAULT 0,
    errors BIGINT NOT NULL DEFAULT 0,
    cpu_micros BIGINT NOT NULL DEFAULT 0,
    log_lines BIGINT NOT NULL DEFAULT 0,
    kv_bytes BIGINT NOT NULL DEFAULT 0,
    kv_writes BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE plugin_logs (
    plugin_id BIGINT NOT NULL REFERENCES plugins (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (plugin_id, number)
);

CREATE TABLE kv (
    plugin_id BIGINT NOT NULL REFERENCES plugins (id) ON DELETE CASCADE,
    key TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    size BIGINT NOT NULL,
    expires_at BIGINT,
    value BYTEA NOT NULL,
    PRIMARY KEY (plugin_id, key)
);
CREATE INDEX kv_by_expiry ON kv (plugin_id, expires_at) WHERE expires_at IS NOT NULL;

-- A server's change numbers, raised inside the writing transaction.
CREATE TABLE feeds (
    server_id BIGINT PRIMARY KEY REFERENCES servers (id) ON DELETE CASCADE,
    latest BIGINT NOT NULL DEFAULT 0,
    resource_topics BIGINT NOT NULL DEFAULT 0
);

-- The latest change of each topic. There is no log.
CREATE TABLE topics (
    server_id BIGINT NOT NULL REFERENCES servers (id) ON DELETE CASCADE,
    topic TEXT NOT NULL,
    change BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (server_id, topic)
);
CREATE INDEX topics_by_change ON topics (server_id, change);
CREATE INDEX topics_by_age ON topics (changed_at);

-- The id is a digest of principal and filter, or a handshake-era session's id.
CREATE TABLE subscriptions (
    server_id BIGINT NOT NULL REFERENCES servers (id) ON DELETE CASCADE,
    id TEXT COLLATE "C" NOT NULL,
    principal TEXT NOT NULL,
    interests TEXT NOT NULL,
    caught_up_to BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (server_id, id)
);
CREATE INDEX subscriptions_by_principal ON subscriptions (server_id, principal, expires_at);
CREATE INDEX subscriptions_by_expiry ON subscriptions (expires_at);

-- A handshake-era call that waits for an answer or a cancellation, which any node may receive.
CREATE TABLE exchanges (
    id TEXT COLLATE "C" PRIMARY KEY,
    server_id BIGINT NOT NULL REFERENCES servers (id) ON DELETE CASCADE,
    session TEXT NOT NULL,
    awaits TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    message TEXT
);
CREATE INDEX exchanges_by_session ON exchanges (server_id, session, awaits);

CREATE TABLE tasks (
    id TEXT COLLATE "C" PRIMARY KEY,
    tenant_id BIGINT NOT NULL,
    server_id BIGINT NOT NULL REFERENCES servers (id) ON DELETE CASCADE,
    plugin_id BIGINT NOT NULL,
    plugin_version BIGINT NOT NULL,
    owner TEXT NOT NULL,
    session TEXT,
    tool TEXT NOT NULL,
    status TEXT NOT NULL,
    is_error BIGINT NOT NULL,
    message TEXT,
    -- When a runner should next take it: its next step, or the end of the running step's lease.
    due_at BIGINT,
    leased BIGINT NOT NULL,
    fence BIGINT NOT NULL,
    change BIGINT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    call TEXT NOT NULL,
    checkpoint TEXT NOT NULL,
    outcome TEXT
);
CREATE INDEX tasks_by_due ON tasks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
CREATE INDEX tasks_by_server ON tasks (server_id, owner, id);
CREATE INDEX tasks_by_tenant ON tasks (tenant_id, expires_at, status, size);
CREATE INDEX tasks_by_session ON tasks (server_id, session, change) WHERE session IS NOT NULL;
