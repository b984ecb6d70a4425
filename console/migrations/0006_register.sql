-- Each edit of a Device. `record` is JSON, and holds the Device's fields as the edit left them. These never expire.
CREATE TABLE edits (id {id} PRIMARY KEY, at BIGINT NOT NULL, site TEXT NOT NULL, device TEXT NOT NULL, record TEXT NOT NULL);
CREATE INDEX edits_by_time ON edits (at, id);
CREATE INDEX edits_by_device ON edits (site, device, at);

-- What the register had of a Device from one edit to the next, as far as reports of availability need it. `mark` changes
-- with any edit. An entry `is_first` if the Device was there already when recording began.
CREATE TABLE entries (
    site TEXT NOT NULL,
    device TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT,
    edit BIGINT NOT NULL,
    mark TEXT NOT NULL,
    is_first BIGINT NOT NULL,
    presence TEXT NOT NULL,
    category TEXT NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (site, device, since)
) {clustered};

-- A Site's hours and group, as JSON, until its next row.
CREATE TABLE terms (site TEXT NOT NULL, since BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (site, since));

-- Who has asked the console to give a Device the fields that have this digest. The recorder moves it into the edit.
CREATE TABLE signatures (
    site TEXT NOT NULL,
    device TEXT NOT NULL,
    digest TEXT NOT NULL,
    at BIGINT NOT NULL,
    person TEXT NOT NULL,
    reason TEXT,
    PRIMARY KEY (site, device, digest)
);

-- A request to forget a machine, while it is in force. `outcome` is null until the recorder has acted. `cluster` is the
-- one whose Site carries the marker, or is empty for the console's own. It is null if no Site does.
CREATE TABLE erasures (site TEXT NOT NULL, id TEXT NOT NULL, cluster TEXT, marker TEXT NOT NULL, outcome TEXT, PRIMARY KEY (site, id));

-- A report reads these for every Device, which would be slow in the records' JSON.
ALTER TABLE machines ADD COLUMN first_seen BIGINT;
{sqlite} UPDATE machines SET first_seen = record ->> 'firstSeen';
{postgres} UPDATE machines SET first_seen = CAST(substring(record FROM '"firstSeen":(-?[0-9]+)') AS BIGINT);
CREATE INDEX machines_first_seen ON machines (site, mac, first_seen, unobserved_since);
CREATE INDEX links_by_site ON links (site, mac, device, since, until);

-- A report reads a month of these, which is several times as fast from an index that has every column.
DROP INDEX outages_by_site;
CREATE INDEX outages_by_site ON outages (site, since, mac, until);
DROP INDEX gaps_by_site;
CREATE INDEX gaps_by_site ON gaps (site, since, mac, until);
-- SQLite would prefer those to an index of long intervals that lacks a column.
DROP INDEX outages_long_by_site;
CREATE INDEX outages_long_by_site ON outages (site, since, mac, until) WHERE until IS NULL OR until - since > 86400;
DROP INDEX gaps_long_by_site;
CREATE INDEX gaps_long_by_site ON gaps (site, since, mac, until) WHERE until IS NULL OR until - since > 86400;
