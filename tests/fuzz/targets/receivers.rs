//! Any file of receivers is read or refused, and any opening hours too.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    arpscope_console::internals::read_receivers(input);
    drop(String::from_utf8_lossy(input).parse::<arpscope_api::Opening>());
});
