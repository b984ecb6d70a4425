//! No text panics a reader, and every target that is read prints as itself.
#![no_main]

use arpscope_notation::{AddressSet, Mac, Span, text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = text::decode(bytes) else { return };
    let _ = (text.parse::<Mac>(), text.parse::<Span>());
    if let Ok(vendors) = arpscope_scan::Vendors::with_overrides(&text) {
        vendors.lookup(Mac::ZERO);
    }
    if let Ok(targets) = arpscope_scan::parse_targets(&text) {
        assert!(targets.iter().all(|target| target.to_string().parse() == Ok(*target)));
        assert!(AddressSet::usable(targets.clone()).without(&AddressSet::all(targets)).is_empty());
    }
});
