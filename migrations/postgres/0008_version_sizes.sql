-- For adding up a tenant's versions without reading their rows, which hold the manifests.
CREATE INDEX plugin_versions_with_sizes ON plugin_versions (plugin_id, size);
