-- What a tenant's latest change has touched, so that a node which has the revision before it need read
-- only that. It holds while part_of equals revision: nodes of earlier releases raise only the latter.
ALTER TABLE catalog_changes ADD COLUMN part_of BIGINT;
ALTER TABLE catalog_changes ADD COLUMN based_on BIGINT;
-- NULL if it touched no server.
ALTER TABLE catalog_changes ADD COLUMN server TEXT;
-- NULL if it touched none of that server's plugins, unless it deleted the server.
ALTER TABLE catalog_changes ADD COLUMN plugin TEXT;
