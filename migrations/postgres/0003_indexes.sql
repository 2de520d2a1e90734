-- For listing a server's tasks in order.
CREATE INDEX tasks_in_order ON tasks (server_id, id);

-- For claiming one tenant's tasks, past another's backlog.
CREATE INDEX tasks_by_tenant_due ON tasks (tenant_id, due_at, expires_at) WHERE due_at IS NOT NULL;

-- For the sweep.
CREATE INDEX exchanges_by_expiry ON exchanges (expires_at);
