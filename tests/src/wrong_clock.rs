//! A clock that is wrong for one program, by libfaketime.

use std::{fs, path::PathBuf};

use crate::{scratch, sh};

/// A wall clock that can be set while its programs run. Their monotonic clock stays true, as it does when a real one steps.
pub struct WrongClock(PathBuf);

impl WrongClock {
    /// A clock that is this many hours ahead.
    pub fn new(hours: i32) -> Self {
        let clock = Self(scratch("clock").join("offset"));
        clock.set(hours);
        clock
    }

    /// Steps the clock.
    pub fn set(&self, hours: i32) {
        let draft = self.0.with_extension("new");
        fs::write(&draft, format!("{hours:+}h\n")).and_then(|()| fs::rename(&draft, &self.0)).expect("a file");
    }

    /// The variables, for `env`, that give a program this clock. The program must be linked dynamically.
    pub fn variables(&self) -> String {
        let library = sh("faketime -m -f +0 printenv LD_PRELOAD");
        format!(
            "LD_PRELOAD='{}' FAKETIME_TIMESTAMP_FILE={} FAKETIME_CACHE_DURATION=1 FAKETIME_DONT_FAKE_MONOTONIC=1",
            library.trim(),
            self.0.display()
        )
    }
}
