-- Gives each recorded machine 29 outages of an hour, eight days apart, with their changes and holdings, and three gaps.
-- Every sixteenth machine has been a Device's, and has changed its name. The table `past` has a row for each outage.
INSERT INTO changes (id, at, site, kind, mac, ip, since)
SELECT 1000000 + ROW_NUMBER() OVER (ORDER BY since + later), since + later, site, kind, mac, ip, since
FROM past, (SELECT 150 AS later, 'DeviceOffline' AS kind UNION ALL SELECT 3600, 'DeviceOnline') AS kinds
ORDER BY 1;
INSERT INTO changes (id, at, site, kind, mac, ip, old, new)
SELECT 20000000 + number, since + 7200, site, 'NameChanged', mac, ip, 'before', 'after' FROM past WHERE turn = 1 AND mac LIKE '%0';
INSERT INTO links SELECT site, mac, 'arpscope/' || mac, since, since + 1 FROM past WHERE turn = 1 AND mac LIKE '%0';
INSERT INTO outages SELECT site, mac, since, since + 3600 FROM past ORDER BY mac, site, since;
INSERT INTO gaps SELECT site, mac, since + 9000, since + 9060 FROM past WHERE turn % 10 = 1 ORDER BY mac, site, since;
INSERT INTO holdings SELECT site, mac, ip, since - 8 * 86400 + 3600, since FROM past ORDER BY mac, site, ip, since;
