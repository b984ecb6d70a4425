//! Any opening hours, fields of a user's own and marker of a machine to forget are read or refused.
#![no_main]

use arpscope_api::{Erasure, Opening, Site, SiteSpec};
use arpscope_fleet::own_fields::{self, OwnFields};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    drop(text.parse::<Opening>());
    if let Ok(fields) = own_fields::parse(&text, &OwnFields::new()) {
        assert_eq!(own_fields::parse(&own_fields::text(&fields), &fields).map(|again| again.len()), Ok(fields.len()));
    }
    let mut site = Site::new("shop", SiteSpec::default());
    let key = format!("{}{}", Erasure::PREFIX, "0".repeat(32));
    for value in [text.to_string(), format!("{text} {}", "0".repeat(64))] {
        site.metadata.annotations = Some([(key.clone(), value)].into());
        assert!(Erasure::all(&site).iter().all(|marker| marker.find_in(&text).is_none()));
    }
});
