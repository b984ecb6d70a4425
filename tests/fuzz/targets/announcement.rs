//! Any frame can be read, typed and remembered, and what is kept of it is short and printable.
#![no_main]

use std::{
    net::Ipv4Addr,
    sync::{Arc, LazyLock},
};

use arpscope_identity::{Announcement, Classifier, Directory, DirectoryLimits, KnownBindings, ReverseQuery, Rules};
use arpscope_notation::Mac;

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(Arc::default);

struct EmptyLan;

impl KnownBindings for EmptyLan {
    fn answers(&self, _: Mac) -> Option<bool> {
        None
    }

    fn is_confirmed(&self, _: Mac) -> bool {
        false
    }

    fn holders(&self, _: Ipv4Addr) -> Vec<Mac> {
        Vec::new()
    }

    fn is_inside(&self, _: Ipv4Addr) -> bool {
        false
    }

    fn is_swept(&self) -> bool {
        true
    }
}

libfuzzer_sys::fuzz_target!(|frame: &[u8]| {
    let query = ReverseQuery::new(Ipv4Addr::LOCALHOST, Mac::ZERO);
    drop(query.read_answer(&[&query.to_bytes()[..2], frame].concat()));
    let Some(mut announcement) = Announcement::parse(frame) else { return };
    Classifier::new(RULES.clone()).classify(&mut announcement, None);
    let mut directory = Directory::new(DirectoryLimits::at_once(8));
    directory.hear(&announcement, &EmptyLan, 0);
    // LLDP and CDP are filed under the chassis, which need not be the sender.
    let machine = directory.macs().next().and_then(|mac| directory.machine(mac)).unwrap();
    for fact in arpscope_model::Fact::all().filter_map(|fact| machine.facts[fact].as_ref()) {
        assert!(fact.len() <= 64 && !fact.contains(char::is_control));
    }
});
