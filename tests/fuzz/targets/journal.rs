//! No line panics the journal's reader, and what it reads can be written and read again.
#![no_main]

use arpscope_model::Event;

/// The starts of valid lines, which the input goes on from.
const STARTS: [&str; 8] = [
    "",
    "2026-01-05T09:30:00Z ",
    "2026-01-05T09:30:00Z FirstSweepDone ",
    "2026-01-05T09:30:00Z DeviceOffline 198.18.0.50 00:40:8c:00:00:50 ",
    "2026-01-05T09:30:00Z AddressChanged 198.18.0.50 00:40:8c:00:00:50 ",
    "2026-01-05T09:30:00Z MacChanged 198.18.0.50 00:40:8c:00:00:50 ",
    "2026-01-05T09:30:00Z NameChanged 00:40:8c:00:00:50 ",
    "2026-01-05T09:30:00Z Unobserved ",
];

libfuzzer_sys::fuzz_target!(|rest: &str| {
    for entry in STARTS.iter().filter_map(|start| format!("{start}{rest}").parse::<Event>().ok()) {
        assert_eq!(entry.to_string().parse(), Ok(entry));
    }
});
