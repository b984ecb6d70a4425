//! Any file of rules or of vendors, and any line of a journal, is read or refused.
#![no_main]

use arpscope_identity::Rules;
use arpscope_model::Event;
use arpscope_notation::text;
use arpscope_scan::Vendors;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = text::decode(bytes) else { return };
    if let Ok(rules) = Rules::with_additions(&file) {
        rules.by_vendor()(&file);
    }
    drop(Vendors::with_overrides(&file));
    if let Ok(entry) = file.parse::<Event>() {
        assert_eq!(entry.to_string().parse(), Ok(entry));
    }
});
