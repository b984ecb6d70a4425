-- What is remembered of each Site between reviews. `record` is JSON.
CREATE TABLE casebooks (name TEXT PRIMARY KEY, record TEXT NOT NULL);

-- The recorder writes `record`, which is JSON, and the columns that repeat parts of it.
-- People write `acknowledgement`, which is JSON too, and set `is_news` until the recorder has seen it.
CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    site TEXT NOT NULL,
    severity BIGINT NOT NULL,
    opened_at BIGINT NOT NULL,
    closed_at BIGINT,
    record TEXT NOT NULL,
    acknowledgement TEXT,
    is_news BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX incidents_by_time ON incidents (opened_at, id);
CREATE INDEX incidents_by_site ON incidents (site, closed_at);
CREATE INDEX incidents_open ON incidents (severity, opened_at) WHERE closed_at IS NULL;
CREATE INDEX incidents_news ON incidents (site) WHERE is_news = 1;

CREATE TABLE maintenance (
    id TEXT PRIMARY KEY,
    site TEXT NOT NULL,
    device TEXT,
    since BIGINT NOT NULL,
    until BIGINT NOT NULL,
    reason TEXT NOT NULL,
    author TEXT NOT NULL,
    is_news BIGINT NOT NULL
);
CREATE INDEX maintenance_by_site ON maintenance (site, until);
CREATE INDEX maintenance_news ON maintenance (site) WHERE is_news = 1;

-- One row for each message to each receiver. `message` is JSON. It is waiting until it has a `finished_at`, and was then
-- delivered unless it has a `failure`. `digest` is its news, if people get it together with other Sites'.
CREATE TABLE outbox (
    id {id} PRIMARY KEY,
    receiver TEXT NOT NULL,
    incident TEXT NOT NULL,
    digest TEXT NOT NULL,
    at BIGINT NOT NULL,
    message TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    finished_at BIGINT,
    failure TEXT
);
CREATE INDEX outbox_by_incident ON outbox (incident, receiver, id);
CREATE INDEX outbox_waiting ON outbox (receiver, attempts, id) WHERE finished_at IS NULL;

CREATE TABLE failing_receivers (name TEXT PRIMARY KEY, since BIGINT NOT NULL, cause TEXT NOT NULL);
