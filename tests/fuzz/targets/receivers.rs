//! Any file of receivers is read or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    arpscope_console::internals::read_receivers(input);
});
