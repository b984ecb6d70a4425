//! Live switches, which are Linux bridges with real snmpd and lldpd.

mod alone;
mod site;

use std::{fs, path::Path};

use arpscope_lab::{Host, Lan, ManagedSwitch, Process, scratch};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [site::trials(), alone::trials()].into_iter().flatten().collect()
}

pub(crate) fn write_keys(folder: &Path, keys: &[(&str, &str)]) {
    fs::create_dir_all(folder).unwrap();
    for (key, value) in keys {
        fs::write(folder.join(key), format!("{value}\n")).unwrap();
    }
}

/// A new folder with these keys.
fn credentials(keys: &[(&str, &str)]) -> String {
    let folder = scratch("credentials");
    write_keys(&folder, keys);
    folder.display().to_string()
}

pub(crate) fn mac(n: u8) -> String {
    format!("00:40:8c:00:00:{n}")
}

/// The machine 198.18.0.N on a port.
pub(crate) fn machine(lan: &Lan, port: &str, n: u8) -> Host {
    lan.plug_into(port, &format!("198.18.0.{n}/24"), &mac(n))
}

pub(crate) fn manage(lan: &Lan, name: &str, n: u8, has_lldp: bool) -> ManagedSwitch {
    ManagedSwitch::start(lan, name, &format!("198.18.0.{n}/24"), &format!("00:aa:00:00:00:0{n}"), has_lldp)
}

/// A bridge on a port that says by LLDP what it is. It is the machine N, and the machine N + 1 is behind it.
fn gadget(lan: &Lan, port: &str, capabilities: &str, n: u8) -> (Host, Process) {
    let gadget = Lan::empty();
    lan.trunk(port, &gadget, "wan");
    let behind = machine(&gadget, "lan", n + 1);
    gadget.set_address(&format!("198.18.0.{n}/24"), &mac(n));
    let script = format!(
        "printf 'configure %s\\n' 'lldp tx-interval 1' 'system capabilities enabled {capabilities}' >lldpd.conf
         lldpd -d -M 3 -u $DIR/socket -O $DIR/lldpd.conf -I wan"
    );
    (behind, gadget.switch().start_as(&format!("gadget-{n}"), &script))
}
