-- One row for each cluster that has reported. `revision` grows with every change to the cluster's rows in these tables.
-- `sites` is JSON: every Site that the cluster has ever named. `refusal` is JSON too: why its last push was refused.
CREATE TABLE relays (name TEXT PRIMARY KEY, revision BIGINT NOT NULL, sites TEXT NOT NULL, refusal TEXT);

-- What each cluster last said: its objects as JSON, exactly as its relay sent them.
CREATE TABLE relayed_objects (
    cluster TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    -- These three count towards the cluster's limits.
    site TEXT,
    machines BIGINT NOT NULL,
    weight BIGINT NOT NULL,
    object TEXT NOT NULL,
    PRIMARY KEY (cluster, name)
);

-- The first journal entry that the recorder lacks, of a node or an Arpscan.
CREATE TABLE relayed_requests (
    cluster TEXT NOT NULL,
    observer TEXT NOT NULL,
    number TEXT NOT NULL,
    PRIMARY KEY (cluster, observer)
);

-- Edits that wait for their cluster, or that it has refused. `edit` is JSON.
CREATE TABLE relayed_edits (
    cluster TEXT NOT NULL,
    id TEXT NOT NULL,
    device TEXT NOT NULL,
    edit TEXT NOT NULL,
    refusal TEXT,
    PRIMARY KEY (cluster, id),
    UNIQUE (cluster, device)
);
