//! The machines that may have replaced a Device's.

use std::net::Ipv4Addr;

use arpscope_api::{Device, ObjectKey};
use arpscope_model::Attachment;
use arpscope_notation::{Mac, text::listed};

use super::{LanView, MachineView, Role};

impl LanView {
    /// The undeclared machines that answer at the address or on the port of a Device that doesn't.
    pub fn successors(&self, device: &Device) -> Vec<MachineView> {
        let own = self.device_row(device);
        if own.profile.state.is_present() {
            return Vec::new();
        }
        let last = device.status.as_ref().and_then(|status| status.ip);
        let addresses: Vec<Ipv4Addr> = device.spec.expected().into_iter().chain(last).collect();
        let is_at_its_address =
            |row: &MachineView| addresses.iter().filter_map(|&ip| row.at(ip)).any(|held| held.state.is_present());
        // On a port that several machines share, the others are only neighbours.
        let is_on_its_port = |place: &Attachment| {
            place.plugged.direct
                && own
                    .profile
                    .attachment
                    .as_ref()
                    .is_some_and(|own| (&own.switch, &own.port) == (&place.switch, &place.port))
        };
        let undeclared = self.undeclared_rows().filter(|row| matches!(row.profile.role, Role::Unknown | Role::Guest));
        let answering = undeclared.filter(|row| row.profile.state.is_present());
        answering
            .filter(|row| is_at_its_address(row) || row.profile.attachment.as_ref().is_some_and(is_on_its_port))
            .collect()
    }

    /// The MAC and the serial number of a Device once it is replaced. Those that are not given are taken from its one
    /// successor. The old serial number is never kept, since it is that of another machine.
    pub fn replacement(
        &self,
        device: &Device,
        mac: Option<Mac>,
        serial: Option<String>,
    ) -> Result<(Mac, String), String> {
        let mac = match (mac, &self.successors(device)[..]) {
            (Some(mac), _) => mac,
            (None, [only]) => only.mac,
            (None, []) if self.device_row(device).profile.state.is_present() => {
                return Err("the Device answers, so name the new machine's MAC".to_owned());
            }
            (None, []) => {
                return Err("no other machine answers at its address or port, so name the new one's MAC".to_owned());
            }
            (None, several) => return Err(format!("name one of {}", listed(several.iter().map(|row| row.mac), 10))),
        };
        if let Some(owner) = self.device_with_mac(mac) {
            return Err(format!("{mac} is the MAC of the Device {} already", ObjectKey::of(&owner.metadata)));
        }
        let row =
            self.row_of_mac(mac).ok_or_else(|| format!("{mac} has not been heard at this Site: plug it in first"))?;
        if matches!(row.profile.role, Role::Node | Role::Pod | Role::Switch) {
            return Err(format!("{mac} is a {}", row.profile.role));
        }
        Ok((mac, serial.or_else(|| Some(row.profile.facts.serial?.to_string())).unwrap_or_default()))
    }
}
