//! Any backup is read or refused, whether the damage is to its compression or to what is inside.
#![no_main]

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

const HEADER: &[u8] = b"{\"format\":\"arpscope-history\",\"version\":1,\"takenAt\":\"2027-01-01T00:00:00Z\"}\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    arpscope_console::internals::read_backup(input);
    let mut file = GzEncoder::new(Vec::new(), Compression::none());
    file.write_all(&[HEADER, input].concat()).expect("memory");
    arpscope_console::internals::read_backup(&file.finish().expect("memory"));
});
