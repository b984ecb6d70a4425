//! The progress bar, which shows only on a terminal and only for a scan that takes a while.

use std::{
    io::{IsTerminal, stderr},
    time::{Duration, Instant},
};

use arpscope_notation::roughly;
use arpscope_scan::{Census, Sweep};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(100);

/// A progress bar on standard error.
pub(super) struct Bar {
    /// None if standard error is not a terminal.
    bar: Option<ProgressBar>,
    next_draw: Instant,
}

impl Bar {
    /// Draws nothing yet, so that a short scan shows no bar.
    pub(super) fn new() -> Self {
        let style = || ProgressStyle::with_template("{bar:30} {percent:>3}%  {msg}").ok();
        let bar = stderr().is_terminal().then(style).flatten();
        let bar = bar.map(|style| ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear));
        Self { bar, next_draw: Instant::now() + REDRAW }
    }

    /// Draws the bar again, if that is due.
    pub(super) fn update(&mut self, sweep: &Sweep, census: &Census, now: Instant) {
        let Some(bar) = &self.bar else { return };
        if now < self.next_draw {
            return;
        }
        self.next_draw = now + REDRAW;
        let progress = sweep.progress(now);
        bar.set_length(progress.sent + progress.left);
        bar.set_position(progress.sent);
        let left = roughly(progress.time_left + Duration::from_millis(999));
        bar.set_message(format!("{} found, {left} left", census.heard()));
    }
}
