//! How much a name tells a person.

use arpscope_notation::{Mac, name::letters};

/// The names that systems give themselves when nobody has chosen one, with only their letters and digits.
const DEFAULTS: &str = "localhost localhostlocaldomain android androidphone iphone ipad macbook macbookpro macbookair linux \
                        ubuntu debian fedora raspberrypi openwrt espressif lwip wlan0 eth0 unknown default none switch router \
                        ipc ipcam ipcamera";

/// A name's worth, the least first. It doesn't depend on the protocol that carried the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameQuality {
    /// A UUID, or text whose letters were lost.
    Unreadable,
    /// A model, an address, a system's default, or a name that several machines give.
    Generic,
    /// A readable host name.
    Host,
    /// A name that a person typed for people to read.
    Chosen,
}

/// Whether a name is a long run of hex digits, as a UUID is, perhaps after a word.
fn is_identifier(name: &str) -> bool {
    let digits = name.bytes().rev().filter(|&byte| byte != b'-').take_while(u8::is_ascii_hexdigit);
    digits.count() >= 16
}

/// Whether a name has an IPv4 address in it, as `ip-198-18-0-50` does.
fn has_address(name: &str) -> bool {
    let parts: Vec<&str> = name.split(['-', '.', '_']).collect();
    parts.windows(4).any(|octets| octets.iter().all(|octet| octet.parse::<u8>().is_ok()))
}

impl NameQuality {
    /// The quality of a host name, for the machine with this MAC and model.
    pub fn of_host_name(name: &str, mac: Option<Mac>, model: Option<&str>) -> Self {
        if name.contains(char::REPLACEMENT_CHARACTER) || is_identifier(name) {
            return Self::Unreadable;
        }
        let bare = letters(name);
        let is_model = model.map(letters).is_some_and(|model| {
            (model.len() >= 3 && bare.ends_with(&model)) || (bare.len() >= 5 && model.ends_with(&bare))
        });
        let ends_in_mac = mac.is_some_and(|Mac([.., a, b, c])| bare.ends_with(&format!("{a:02x}{b:02x}{c:02x}")));
        let is_default = DEFAULTS.split_whitespace().any(|default| default == bare);
        if is_model || ends_in_mac || is_default || has_address(name) { Self::Generic } else { Self::Host }
    }
}

#[cfg(test)]
mod tests {
    use super::{NameQuality::*, *};

    #[test]
    fn a_name_is_judged_by_what_it_says() {
        for (name, expected) in [
            ("till-3", Host),
            ("BÜRO-PC", Host),
            ("B\u{fffd}RO-PC", Unreadable),
            ("1c0ffee1-1111-4222-8333-0123456789ab", Unreadable),
            ("android-9f86d081884c7d65", Unreadable),
            ("SIP-T54W", Generic),
            ("axis-00408c000050", Generic),
            ("ip-198-18-0-50", Generic),
            ("iPhone", Generic),
            ("Annas-iPhone", Host),
        ] {
            let mac = Mac([0, 0x40, 0x8c, 0, 0, 0x50]);
            assert_eq!(NameQuality::of_host_name(name, Some(mac), Some("T54W")), expected, "{name}");
        }
    }
}
