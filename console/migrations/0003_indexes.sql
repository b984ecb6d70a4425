-- What was going on at some time either began in the day before it, or is one of the few that last longer.
CREATE INDEX outages_long ON outages (since) WHERE until IS NULL OR until - since > 86400;
CREATE INDEX outages_long_by_site ON outages (site, since) WHERE until IS NULL OR until - since > 86400;
CREATE INDEX gaps_long ON gaps (since) WHERE until IS NULL OR until - since > 86400;
CREATE INDEX gaps_long_by_site ON gaps (site, since) WHERE until IS NULL OR until - since > 86400;

-- Nearly all changes are of two kinds, among which the others would be slow to find.
CREATE INDEX changes_rare ON changes (site, kind, at) WHERE kind NOT IN ('DeviceOffline', 'DeviceOnline');
CREATE INDEX changes_of_identity ON changes (mac, site, at) WHERE kind || '' IN ('NameChanged', 'DeviceReplaced');

-- Every shop of a chain has the same addresses, so an address's latest rows must be found without its Site too.
CREATE INDEX changes_by_ip_anywhere ON changes (ip, at);
CREATE INDEX holdings_by_ip_anywhere ON holdings (ip, since, until);

-- This only makes searches faster, so a server that lacks the extension, or won't allow it, does without.
{postgres} DO $$ BEGIN
{postgres}     CREATE EXTENSION IF NOT EXISTS pg_trgm;
{postgres}     CREATE INDEX machines_by_words ON machines USING gin (words gin_trgm_ops);
{postgres} EXCEPTION WHEN OTHERS THEN
{postgres}     RAISE WARNING 'searches will be slower without pg_trgm: %', SQLERRM;
{postgres} END $$;
