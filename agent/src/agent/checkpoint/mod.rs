//! The checkpoint: settings and inventory on disk, for a restart with no API server.

mod keeper;
mod version_1;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, BufWriter, Read},
    path::Path,
    sync::Arc,
};

use arpscope_api::{InterfaceReport, Journal, MAX_LISTED, Report, ranges, safety::Fallback};
use arpscope_notation::Mac;
use arpscope_scan::SavedSweep;
use serde::{Deserialize, Serialize};

pub(super) use self::keeper::CheckpointWriter;
use super::{
    resume::{Inventories, ResumedInventory},
    scanner::{AskedAt, KnownServers, ScannerCopy},
};

/// The version of the file format. Raise it only with a migration: every release reads the checkpoints of all earlier
/// ones.
const VERSION: u32 = 2;
const FILE: &str = "checkpoint.json";
/// The most bindings in a checkpoint: three times the default of `--max-bindings`. Two files of that size fit in the
/// chart's volume.
const MAX_BINDINGS: usize = 196_608;
/// The most bytes that are read, which is enough for [`MAX_BINDINGS`] of the longest bindings.
const MAX_BYTES: u64 = 48 << 20;
/// The most unconfirmed bindings in a checkpoint. A flood of forged senders must not write megabytes a minute to an SD
/// card.
const MAX_UNCONFIRMED: usize = MAX_LISTED;

/// The contents of the checkpoint file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    version: u32,
    pub(super) settings: Fallback,
    /// The interface that was chosen as the default: eth0, or else the default route's.
    pub(super) default_interface: Option<String>,
    /// The last report without its devices, so that a restart changes nothing in the status.
    status: Report,
    segments: Inventories,
    /// When each machine was last asked what it is, by segment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) asked_at: AskedAt,
    /// The MACs of the Site's Devices.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) declared_macs: Arc<BTreeSet<Mac>>,
    /// The DHCP servers that have been heard, by segment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) dhcp_servers: KnownServers,
    /// This process has yet to finish its first sweep of some segment. If the agent keeps being killed, only the saved
    /// place lets that sweep ever finish.
    #[serde(skip)]
    needs_place: bool,
}

/// The report without the parts that [`Checkpoint`] holds in other fields.
fn without_inventory(report: &Report) -> Report {
    let interfaces = report.interfaces.iter().map(|(key, watched)| {
        let InterfaceReport { mac, vlan, subnets, uplink, coverage, machines, .. } = watched;
        let subnets = subnets.clone();
        let uplink = uplink.clone();
        let coverage = coverage.clone();
        let mut machines = machines.clone();
        machines.retain(|_, machine| machine.stray || !machine.sources.is_empty());
        (
            key.clone(),
            InterfaceReport {
                mac: *mac,
                vlan: *vlan,
                subnets,
                uplink,
                coverage,
                machines,
                ..InterfaceReport::default()
            },
        )
    });
    Report { interfaces: interfaces.collect(), rollback: None, overview: None, backlog: None, ..report.clone() }
}

impl Checkpoint {
    /// `places` holds the progress of the sweeps by segment, and must be no newer than `copy`.
    pub(super) fn new(copy: ScannerCopy, mut places: BTreeMap<String, Vec<SavedSweep>>, report: &Report) -> Self {
        let mut room = MAX_BINDINGS;
        let mut room_for_unconfirmed = MAX_UNCONFIRMED;
        let mut segments = Inventories::new();
        let mut needs_place = false;
        for mut segment in copy.segments {
            let held = segment.bindings.len();
            segment.bindings.retain(|binding| {
                let fits = room > 0 && (binding.confirmed || room_for_unconfirmed > 0);
                room -= usize::from(fits);
                room_for_unconfirmed -= usize::from(fits && !binding.confirmed);
                fits
            });
            segment.bindings.shrink_to_fit();
            let key = segment.segment.to_string();
            let mut inventory = ResumedInventory::default();
            if segment.bindings.len() == held {
                inventory.first_sweep_done = segment.first_sweep_done;
                inventory.asked = ranges(&segment.asked);
                inventory.places = places.remove(&key).unwrap_or_default();
            }
            needs_place |= segment.last_sweep.is_none() && !inventory.places.is_empty();
            segments.insert(key, ResumedInventory { bindings: segment.bindings, ..inventory });
        }
        let settings = copy.settings;
        let default_interface = copy.default_interface;
        let status = without_inventory(report);
        let asked_at = AskedAt::new();
        Self {
            version: VERSION,
            settings,
            default_interface,
            status,
            segments,
            asked_at,
            declared_macs: Arc::default(),
            dhcp_servers: KnownServers::new(),
            needs_place,
        }
    }

    pub(super) fn with_machines(self, asked_at: AskedAt, declared_macs: Arc<BTreeSet<Mac>>) -> Self {
        Self { asked_at, declared_macs, ..self }
    }

    pub(super) fn with_dhcp_servers(self, dhcp_servers: KnownServers) -> Self {
        Self { dhcp_servers, ..self }
    }

    /// Reads a checkpoint of this version or any earlier one.
    pub fn read(source: impl Read) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let mut json = Vec::new();
        source.take(MAX_BYTES).read_to_end(&mut json)?;
        match serde_json::from_slice::<Header>(&json)?.version {
            1 => Ok(version_1::migrate(&json)?),
            VERSION => Ok(serde_json::from_slice(&json)?),
            other => Err(io::Error::other(format!("it is of version {other}, and this agent knows 1 to {VERSION}"))),
        }
    }

    /// Reads the folder's checkpoint. A file that can't be read is renamed aside, unless this is a dry run.
    pub(super) fn load(folder: &Path, dry_run: bool) -> Option<Self> {
        let path = folder.join(FILE);
        let aside = folder.join(format!("{FILE}.damaged"));
        let error = match File::open(&path).and_then(Self::read) {
            Ok(checkpoint) => return Some(checkpoint),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => error,
        };
        let kept_as = (!dry_run && fs::rename(&path, &aside).is_ok()).then(|| aside.display().to_string());
        tracing::warn!(%error, kept_as, "the checkpoint is damaged, so the agent starts without it");
        None
    }

    /// Replaces the file atomically: after a crash at any point, the file is either the old checkpoint or the new one.
    fn save(&self, folder: &Path) -> io::Result<()> {
        let draft = folder.join(format!("{FILE}.new"));
        fs::create_dir_all(folder)?;
        let written = File::create(&draft).and_then(|file| {
            let mut file = BufWriter::with_capacity(64 << 10, file);
            serde_json::to_writer(&mut file, self)?;
            file.into_inner()?.sync_all()
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        fs::rename(&draft, folder.join(FILE))?;
        File::open(folder)?.sync_all()
    }

    /// The time of the latest change of state in the checkpoint.
    pub(super) fn last_change(&self) -> Option<i64> {
        self.segments.values().flat_map(|inventory| &inventory.bindings).map(|binding| binding.since).max()
    }

    /// The last time at which the agent that wrote the checkpoint is known to have been watching.
    pub(super) fn last_heard(&self) -> Option<i64> {
        self.segments.values().flat_map(|inventory| &inventory.bindings).map(|binding| binding.last_seen).max()
    }

    pub(super) fn journal(&self) -> Journal {
        self.status.journal.clone()
    }

    pub(super) fn into_parts(self) -> (Inventories, Report) {
        (self.segments, self.status)
    }

    /// A hash that changes when anything worth a write changes. It leaves out `lastSeen`, which moves with every reply
    /// even on a quiet LAN, and the place of a routine sweep.
    pub(super) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        arpscope_api::digest(&(&self.settings, &self.default_interface, &self.status, &self.declared_macs))
            .hash(&mut hasher);
        for server in self.dhcp_servers.values().flatten() {
            server.ip.hash(&mut hasher);
        }
        for (key, inventory) in &self.segments {
            // Asking a machine again, a day later, is no change on the LAN.
            (key, inventory.first_sweep_done, self.asked_at.get(key).map(BTreeMap::len)).hash(&mut hasher);
            if self.needs_place {
                inventory.places.hash(&mut hasher);
            }
            for binding in &inventory.bindings {
                (binding.ip, binding.mac, binding.state.name(), binding.since, binding.confirmed).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::{Binding, State};

    use super::*;
    use crate::agent::snapshot::tests::crowd;

    /// Users have this format on their disks, so every future release must be able to read it.
    pub(super) const VERSION_2: &str = r#"{"version": 2, "defaultInterface": "eth0",
        "settings": {"inForce": {"scan": {"rate": 5}, "hash": "3f2a9c1e07bd", "rateShare": 4, "hasSite": true, "awaitsSite": false},
            "rejected": {"scan": {"rate": 5}, "rateShare": 40, "hasSite": true, "awaitsSite": false}},
        "status": {"observedGeneration": 3, "interfaces": {"eth0": {"vlan": 0}}},
        "segments": {"eth0": {"firstSweepDone": true, "asked": ["198.18.0.1-198.18.0.254"],
          "places": [{"targets": [["198.18.0.1", "198.18.0.4"]], "marks": "5d"}], "bindings": [{"ip": "198.18.0.50", "mac": "02:40:8c:00:00:50",
            "state": "Offline", "flags": ["local"], "since": 1767605400, "lastSeen": 1767605251, "confirmed": true}]}}}"#;

    #[test]
    fn version_2_opens_whole() {
        let checkpoint = Checkpoint::read(VERSION_2.as_bytes()).unwrap();
        assert_eq!(serde_json::json!(checkpoint), serde_json::from_str::<serde_json::Value>(VERSION_2).unwrap());
    }

    #[test]
    fn a_damaged_or_newer_file_is_set_aside() {
        for text in ["", &VERSION_2[..100], &VERSION_2.replacen('2', "3", 1)] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join(FILE), text).unwrap();
            assert_eq!(Checkpoint::load(folder.path(), false), None);
            assert_eq!(fs::read_to_string(folder.path().join("checkpoint.json.damaged")).unwrap(), text);
        }
    }

    #[test]
    fn it_holds_every_confirmed_device_but_only_some_of_a_flood() {
        for (confirmed, expected) in [(true, (10_000, true)), (false, (MAX_UNCONFIRMED, false))] {
            let copy = crowd(|binding: &mut Binding| {
                binding.state = State::Offline;
                binding.confirmed = confirmed;
            });
            let folder = tempfile::tempdir().unwrap();
            Checkpoint::new(copy, BTreeMap::new(), &Report::default()).save(folder.path()).unwrap();
            let inventory = &Checkpoint::load(folder.path(), false).unwrap().segments["eth0"];
            assert_eq!((inventory.bindings.len(), inventory.first_sweep_done), expected);
        }
    }
}
