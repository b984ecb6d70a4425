//! DHCP clients' messages (RFC 2131), with the options of RFC 2132 and RFC 4702.
//!
//! The facts are about the client's hardware address, since a repeater sends the frame from its own.

use arpscope_model::{DHCP_PROBE_CLASS, Label, Source};
use arpscope_notation::Mac;
use dhcproto::v4::{MessageType, Opcode, OptionCode, borrowed::Message};

use crate::{
    Announcement,
    announcement::{Lease, SelfDescription},
};

pub(super) const SERVER_PORT: u16 = 67;
/// The flag of the client FQDN option which says that the name is in DNS's wire form.
const ENCODED: u8 = 0x04;

pub(super) fn parse(sender: Mac, payload: &[u8]) -> Option<Announcement> {
    let message = Message::new(payload).ok()?;
    // A relay's copy may be about a client on any other segment.
    if message.opcode() != Opcode::BootRequest || message.hlen() != 6 || !message.giaddr().is_unspecified() {
        return None;
    }
    let mut announcement = Announcement::new(Mac(message.chaddr().try_into().ok()?), Source::Dhcp);
    let said = &mut announcement.said;
    for option in message.opts() {
        match (option.code(), option.data()) {
            (OptionCode::Hostname, name) => said.set_name(name),
            (OptionCode::ClientFQDN, &[flags, _, _, ref name @ ..]) if said.facts.name.is_none() => {
                let first_label = || name.get(1..=usize::from(*name.first()?));
                said.set_name(if flags & ENCODED == 0 { name } else { first_label().unwrap_or_default() });
            }
            (OptionCode::ClassIdentifier, DHCP_PROBE_CLASS) => return None,
            (OptionCode::ClassIdentifier, class) => read_vendor_class(&String::from_utf8_lossy(class), said),
            // A lease that a repeater requests for a client may be granted without the client's MAC ever being heard.
            (OptionCode::MessageType, &[kind]) if announcement.mac == sender => {
                announcement.lease = match MessageType::from(kind) {
                    MessageType::Discover => Some(Lease::Sought),
                    MessageType::Request => Some(Lease::Offered),
                    _ => None,
                };
            }
            _ => {}
        }
    }
    Some(announcement)
}

/// Most classes name only a DHCP client or an operating system. A few makers put their model there.
fn read_vendor_class(class: &str, said: &mut SelfDescription) {
    said.add_trait(class);
    if let ["AXIS", _, model, firmware, ..] = class.split(',').collect::<Vec<_>>()[..] {
        said.facts.model = Label::new(model);
        said.facts.firmware = Label::new(firmware);
    } else if let Some(model) = class.split(';').find_map(|field| field.strip_prefix("Mod=")) {
        // The Printer Working Group's form, as in `Mfg=HP;Typ=Printer;Mod=HP LaserJet M404;Ser=X`.
        said.facts.model = Label::new(model);
        said.facts.serial = class.split(';').find_map(|field| Label::new(field.strip_prefix("Ser=")?));
    } else if let Some((_, model)) = class.split_once("IP Phone ").or_else(|| class.split_once("Cisco AP ")) {
        said.facts.model = Label::new(model);
    }
}
