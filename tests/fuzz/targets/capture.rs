//! No capture panics its reader or the census.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A valid start for each format gets the fuzzer past the header at once.
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let pcap = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, 1]);
    let pcapng = words(&[0x0a0d_0d0a, 28, 0x1a2b_3c4d, 1, u32::MAX, u32::MAX, 28, 1, 20, 1, 0, 20]);
    for start in [&[][..], &pcap, &pcapng] {
        let mut census = arpscope_scan::Census::default();
        let _ = arpscope_scan::read_capture(std::io::Read::chain(start, bytes), |observation| {
            _ = census.hear(&observation, None)
        });
        assert_eq!(census.bindings().len() as u64, census.heard());
    }
});
