//! No file panics the checkpoint's reader, and what it reads can be written and read again.
#![no_main]

use arpscope::internals::Checkpoint;

/// A valid checkpoint, which the input edits: each pair of bytes is a place and its new value.
const SAMPLE: &[u8] = br#"{"version":1,"settings":{"inForce":{"scan":{"rate":5,"exclude":["198.18.0.7"]}}},"report":{"interfaces":{"eth0":{"subnets":["198.18.0.0/24"],"devices":{"198.18.0.50":{"mac":"00:40:8c:00:00:50","state":"Online","since":"2026-01-05T09:30:00Z"}}}}}}"#;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut edited = SAMPLE.to_vec();
    bytes.chunks_exact(2).for_each(|edit| edited[usize::from(edit[0]) % SAMPLE.len()] = edit[1]);
    for checkpoint in [bytes, &edited].into_iter().filter_map(|file| Checkpoint::read(file).ok()) {
        let written = serde_json::to_vec(&checkpoint).unwrap();
        assert_eq!(Checkpoint::read(written.as_slice()).unwrap(), checkpoint);
    }
});
