//! From the names that settings give interfaces to the kernel's own, which reports and metrics use.

use std::collections::BTreeMap;

use arpscope_api::ResolvedInterface;
use arpscope_scan::Host;

/// The kernel name that each name in the settings last resolved to. Remembering it lets an unplugged interface keep its
/// inventory.
#[derive(Default)]
pub(super) struct Altnames(BTreeMap<String, String>);

impl Altnames {
    pub(super) fn resolve(&mut self, entries: &mut [ResolvedInterface], host: &Host) {
        let before = std::mem::take(&mut self.0);
        for entry in entries {
            let found = host.named(&entry.name).map(|interface| &interface.name);
            if let Some(name) = found.or(before.get(&entry.name)) {
                let name_in_settings = std::mem::replace(&mut entry.name, name.clone());
                self.0.insert(name_in_settings, name.clone());
            }
        }
    }
}
