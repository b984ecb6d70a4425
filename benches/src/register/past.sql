-- 2,000 Sites with 50 Devices each, which were declared 390 days ago. Each Device has had 45 outages of an hour, eight days
-- apart, and a gap every month. Every tenth keeps its Site's hours, and has also been off on each of the last 50 nights.
-- That makes 10 million changes. The tables `devices` and `past` have a row for each Device and each outage.
CREATE TEMP TABLE devices AS SELECT value AS number, 's' || (value % 2000) AS site, value / 2000 % 10 = 0 AS keeps_hours,
    '00:40:8c:00:01:' || (10 + value / 2000 % 50) AS mac, 'arpscope/till-' || value AS device, {now} - 390 * 86400 AS declared
FROM {devices};
CREATE TEMP TABLE past AS
SELECT site, mac, {now} - value * 8 * 86400 + number * 7919 % (7 * 86400) AS since, 3600 AS length FROM devices, {outages}
UNION ALL SELECT site, mac, {now} / 86400 * 86400 - (value + 1) * 86400 + 79201, 32000 FROM devices, {nights} WHERE keeps_hours;

INSERT INTO terms SELECT DISTINCT site, declared, '{"group":"north","spec":{"timeZone":"Europe/London","hours":["Mon-Sun 07:00-22:00"]}}' FROM devices;
INSERT INTO entries SELECT site, device, declared, NULL, 0, '', 0, CASE WHEN keeps_hours THEN 'DuringHours' ELSE 'Required' END, 'Till', 'Till ' || number
FROM devices ORDER BY site, device;
INSERT INTO links SELECT site, mac, device, declared, NULL FROM devices ORDER BY mac, site;
INSERT INTO machines (site, mac, record, words, state, type, is_listed, is_guest, last_heard, first_seen)
SELECT site, mac, '{"padding":"{padding}"}', '#2 till' || number || ' ', 'Online', '', 0, 0, {now}, declared FROM devices;
INSERT INTO changes (id, at, site, kind, mac, ip, since)
SELECT 1000000 + ROW_NUMBER() OVER (), since + 150 + later * length, site, kind, mac, '198.18.0.50', since
FROM past, (SELECT 0 AS later, 'DeviceOffline' AS kind UNION ALL SELECT 1, 'DeviceOnline') AS kinds;
INSERT INTO outages SELECT site, mac, since, since + MAX(length) FROM past GROUP BY mac, site, since ORDER BY mac, site, since;
INSERT INTO gaps SELECT site, mac, {now} - value * 30 * 86400, {now} - value * 30 * 86400 + 600 FROM devices, {months} ORDER BY mac, site, 3;
