-- What was going on at some time either began in the day before it, or is one of the few that last longer.
CREATE INDEX outages_long ON outages (since) WHERE until IS NULL OR until - since > 86400;
CREATE INDEX outages_long_by_site ON outages (site, since) WHERE until IS NULL OR until - since > 86400;
CREATE INDEX gaps_long ON gaps (since) WHERE until IS NULL OR until - since > 86400;
CREATE INDEX gaps_long_by_site ON gaps (site, since) WHERE until IS NULL OR until - since > 86400;

-- Nearly all changes are of two kinds, among which the others would be slow to find.
CREATE INDEX changes_rare ON changes (site, kind, at) WHERE kind NOT IN ('DeviceOffline', 'DeviceOnline');
CREATE INDEX changes_of_identity ON changes (mac, site, at) WHERE kind IN ('NameChanged', 'DeviceReplaced');
