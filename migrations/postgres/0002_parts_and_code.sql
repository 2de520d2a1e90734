-- A component whose bytes are empty is the concatenation of its parts. A part is one Zstandard frame, known by the
-- digest of what it holds, so components share the parts that they have in common.
CREATE TABLE parts (
    digest TEXT COLLATE "C" PRIMARY KEY,
    bytes BYTEA NOT NULL
);

CREATE TABLE component_parts (
    component TEXT COLLATE "C" NOT NULL REFERENCES components (digest) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    part TEXT COLLATE "C" NOT NULL REFERENCES parts (digest),
    PRIMARY KEY (component, position)
);
CREATE INDEX component_parts_by_part ON component_parts (part);

-- The compiled code of a component or of a shared module. Any row can be made again.
CREATE TABLE code (
    engine TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (engine, digest)
);

-- The code that a component needs: its own, and that of its shared modules.
CREATE TABLE code_uses (
    engine TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    component TEXT COLLATE "C" NOT NULL REFERENCES components (digest) ON DELETE CASCADE,
    PRIMARY KEY (engine, digest, component)
);
CREATE INDEX code_uses_by_component ON code_uses (component);

-- When a node last ran with each engine fingerprint.
CREATE TABLE engines (
    engine TEXT COLLATE "C" PRIMARY KEY,
    seen_at BIGINT NOT NULL
);

-- They are compressed already.
ALTER TABLE parts ALTER COLUMN bytes SET STORAGE EXTERNAL;
ALTER TABLE code ALTER COLUMN bytes SET STORAGE EXTERNAL;

-- A store that was in use may still have nodes that read only whole components.
INSERT INTO meta (name, value)
SELECT 'parts_added_at', CAST(CAST(extract(epoch FROM now()) * 1000 AS BIGINT) AS TEXT)
FROM meta WHERE name = 'master_key_check';
