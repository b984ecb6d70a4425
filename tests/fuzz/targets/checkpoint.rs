//! No file panics the checkpoint's reader, and what it reads can be written and read again.
#![no_main]

use arpscope::internals::Checkpoint;

/// A valid checkpoint of each version, which the input edits: each three bytes are an offset and its new value.
const VERSION_2: &[u8] = br#"{"version":2,"settings":{"rejected":{"scan":{"rate":5}}},"status":{},"segments":{"eth0":{"asked":["198.18.0.0/24"],"places":[{"targets":[["198.18.0.1","198.18.0.4"]],"marks":"5d"}],"firstSweepDone":true,"bindings":[{"ip":"198.18.0.50","mac":"00408c000050","state":"Online","flags":["self"],"since":-1,"lastSeen":9,"confirmed":true}]}}}"#;
const VERSION_1: &[u8] = br#"{"version":1,"settings":{"inForce":{"scan":{"rate":5,"exclude":["198.18.0.7"]}}},"report":{"interfaces":{"eth0":{"subnets":["198.18.0.0/24"],"devices":{"198.18.0.50":{"mac":"00:40:8c:00:00:50","state":"Online","since":"2026-01-05T09:30:00Z"}}}}}}"#;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [old, new] = [VERSION_1, VERSION_2].map(|sample| {
        let mut edited = sample.to_vec();
        for edit in bytes.chunks_exact(3) {
            edited[usize::from(u16::from_le_bytes([edit[0], edit[1]])) % sample.len()] = edit[2];
        }
        edited
    });
    for checkpoint in [bytes, &old, &new].into_iter().filter_map(|file| Checkpoint::read(file).ok()) {
        let written = serde_json::to_vec(&checkpoint).unwrap();
        assert_eq!(Checkpoint::read(written.as_slice()).unwrap(), checkpoint);
    }
});
