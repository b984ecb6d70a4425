//! Any run of frames can be looked through for faults, which stay few and have short messages.
#![no_main]

use std::time::{Duration, Instant};

use arpscope_faults::{Inspection, Lookout, Signal, Terms};
use arpscope_notation::{AddressSet, Mac};
use arpscope_scan::{Captured, Now};

/// Frames are separated by this byte, and each begins with the seconds since the last.
const SEPARATOR: u8 = 0xa5;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut now = Now { mono: Instant::now(), unix: 0 };
    let mut inspection = Inspection::new(now.mono);
    let mut lookout = Lookout::default();
    let inside = AddressSet::all("0.0.0.0/1".parse().ok());
    lookout.set_terms(Terms { inside: Some(inside), gateways: vec![[1; 4].into()], ..Terms::default() });
    for part in input.split(|&byte| byte == SEPARATOR) {
        let Some((&seconds, frame)) = part.split_first() else { continue };
        let Some((&[.., high, low], payload)) = frame.split_first_chunk::<14>() else { continue };
        now = Now { mono: now.mono + Duration::from_secs(seconds.into()), unix: now.unix + i64::from(seconds) };
        let ether_type = u16::from_be_bytes([high, low]);
        let captured =
            Captured { source: Mac([2; 6]), ether_type, payload, second: now.unix as u32, is_of_one_link: true };
        match captured.observation() {
            Some(heard) => {
                inspection.hear_arp(&captured, &heard);
                lookout.hear_arp(&heard, now);
            }
            None => inspection.hear(&captured),
        }
        if let Some(signal) = Signal::parse(frame) {
            lookout.hear(&signal, now);
        }
    }
    assert!(lookout.known_servers().len() <= 16);
    for (_, evidence) in inspection.finish() {
        assert!(evidence.explain(None, None).len() < 600);
    }
});
