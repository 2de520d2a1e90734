-- A component whose bytes are empty is the concatenation of its parts. A part is one Zstandard frame, known by the
-- digest of what it holds, so components share the parts that they have in common.
CREATE TABLE parts (
    digest TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
);

CREATE TABLE component_parts (
    component TEXT NOT NULL REFERENCES components (digest) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    part TEXT NOT NULL REFERENCES parts (digest),
    PRIMARY KEY (component, position)
);
CREATE INDEX component_parts_by_part ON component_parts (part);

-- The compiled code of a component or of a shared module. Any row can be made again.
CREATE TABLE code (
    engine TEXT NOT NULL,
    digest TEXT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (engine, digest)
);

-- The code that a component needs: its own, and that of its shared modules.
CREATE TABLE code_uses (
    engine TEXT NOT NULL,
    digest TEXT NOT NULL,
    component TEXT NOT NULL REFERENCES components (digest) ON DELETE CASCADE,
    PRIMARY KEY (engine, digest, component)
);
CREATE INDEX code_uses_by_component ON code_uses (component);

-- When a node last ran with each engine fingerprint.
CREATE TABLE engines (
    engine TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL
);
