//! No frame panics the parser, or yields a sender that no device could be.
#![no_main]

libfuzzer_sys::fuzz_target!(|frame: &[u8]| {
    if let Ok(claim) = arpscope_scan::Claim::parse(frame) {
        assert!(!claim.mac.is_multicast() && !claim.ip.is_unspecified());
    }
});
