-- For each plugin whose source can change by itself: when to read it, and how the last reading went.
CREATE TABLE readings (
    plugin_id BIGINT PRIMARY KEY REFERENCES plugins (id) ON DELETE CASCADE,
    tenant_id BIGINT NOT NULL,
    -- NULL if it is read only on request.
    due_at BIGINT,
    read_at BIGINT,
    error TEXT,
    -- A version that waits for approval.
    held_version BIGINT,
    -- Runs ahead of the clock with each reading that the source itself has asked for.
    noticed_until BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX readings_by_due_time ON readings (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX readings_by_tenant ON readings (tenant_id, due_at);
