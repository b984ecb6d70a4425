//! Any asset list, label selector or output template is read or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kubectl_arpscope::internals::parse(bytes));
