//! No data panics the reader of a backlog's part, or makes it hold more than a part may.
#![no_main]

use arpscope_api::BacklogPart;
use base64::{Engine, prelude::BASE64_STANDARD};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let part =
        serde_json::json!({"from": "1", "through": "2", "declaredFrom": "0", "data": BASE64_STANDARD.encode(data)});
    let part: BacklogPart = serde_json::from_value(part).expect("only the data varies");
    assert!(part.entries().len() <= 2000);
});
