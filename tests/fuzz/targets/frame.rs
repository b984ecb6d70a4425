//! No frame panics the parser, or yields a sender that no device could be.
#![no_main]

libfuzzer_sys::fuzz_target!(|frame: &[u8]| {
    if let Ok(observation) = arpscope_scan::Observation::parse(frame) {
        assert!(observation.mac.can_be_held() && !observation.ip.is_unspecified());
    }
});
