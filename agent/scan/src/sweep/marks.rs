//! A sweep's state for each of its targets, in one byte per target.

/// The state of one address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark(u8);

impl Mark {
    /// The bits that count the probes sent for the address, up to fifteen.
    const PROBE_COUNT: u8 = 0x0f;
    /// A frame has come from the address, whether solicited or not.
    const ANSWERED: u8 = 0x10;
    /// That frame came before the sweep was resumed, so the device may have gone.
    const ANSWERED_EARLIER: u8 = 0x20;
    /// This lap has probed the address.
    const VISITED: u8 = 0x40;
    /// This lap has moved the address ahead of the others.
    const PROMOTED: u8 = 0x80;

    /// The mark for an address that an earlier sweep had worked on.
    pub(super) fn resumed(probe_count: u8, answered: bool) -> Self {
        Self(probe_count | if answered { Self::ANSWERED | Self::ANSWERED_EARLIER } else { 0 })
    }

    fn has(self, bit: u8) -> bool {
        self.0 & bit != 0
    }

    pub(super) fn probe_count(self) -> u8 {
        self.0 & Self::PROBE_COUNT
    }

    pub(super) fn has_answered(self) -> bool {
        self.has(Self::ANSWERED)
    }

    pub(super) fn has_answered_since_resuming(self) -> bool {
        self.has_answered() && !self.has(Self::ANSWERED_EARLIER)
    }

    /// Whether this lap has yet to probe the address. Even an address that was overheard is probed once, to find any
    /// second device on it.
    pub(super) fn is_due(self) -> bool {
        !self.has(Self::VISITED) && (self.probe_count() == 0 || !self.has_answered())
    }
}

/// The marks by position in the targets, and counts that are kept in step with them.
#[derive(Debug)]
pub(super) struct Marks {
    marks: Vec<Mark>,
    /// How many targets have not answered.
    silent: u64,
    /// How many targets have never been probed.
    unasked: u64,
    /// How many targets this lap has yet to probe.
    due: u64,
}

impl Marks {
    pub(super) fn new(marks: Vec<Mark>) -> Self {
        let count = |is_counted: fn(&&Mark) -> bool| marks.iter().filter(is_counted).count() as u64;
        let silent = count(|mark| !mark.has_answered());
        let unasked = count(|mark| mark.probe_count() == 0);
        Self { silent, unasked, due: count(|mark| mark.is_due()), marks }
    }

    pub(super) fn all(&self) -> &[Mark] {
        &self.marks
    }

    pub(super) fn is_due(&self, position: u64) -> bool {
        self.marks.get(position as usize).is_some_and(|mark| mark.is_due())
    }

    pub(super) fn silent(&self) -> u64 {
        self.silent
    }

    pub(super) fn unasked(&self) -> u64 {
        self.unasked
    }

    pub(super) fn due(&self) -> u64 {
        self.due
    }

    /// Starts a lap, which skips the targets that have already had `enough_probes` probes.
    pub(super) fn start_lap(&mut self, enough_probes: u32) {
        self.due = 0;
        for mark in &mut self.marks {
            mark.0 &= !(Mark::VISITED | Mark::PROMOTED);
            if u32::from(mark.probe_count()) >= enough_probes {
                mark.0 |= Mark::VISITED;
            }
            self.due += u64::from(mark.is_due());
        }
    }

    pub(super) fn on_probe(&mut self, position: u64) {
        self.update(position, |mark| (mark.0 | Mark::VISITED) + u8::from(mark.probe_count() < Mark::PROBE_COUNT));
    }

    /// Undoes the record of a probe that was lost.
    pub(super) fn on_probe_lost(&mut self, position: u64) {
        self.update(position, |mark| (mark.0 & !Mark::VISITED) - u8::from(mark.probe_count() > 0));
    }

    /// Records a frame from a target, and returns the target's previous mark.
    pub(super) fn on_frame(&mut self, position: u64) -> Mark {
        self.update(position, |mark| (mark.0 | Mark::ANSWERED) & !Mark::ANSWERED_EARLIER)
    }

    /// Marks a target as promoted. Returns true if the target is due, and this lap has not promoted it before.
    pub(super) fn promote(&mut self, position: u64) -> bool {
        self.is_due(position) && !self.update(position, |mark| mark.0 | Mark::PROMOTED).has(Mark::PROMOTED)
    }

    fn update(&mut self, position: u64, change: impl FnOnce(Mark) -> u8) -> Mark {
        let mark = &mut self.marks[position as usize];
        let old = *mark;
        let new = Mark(change(*mark));
        *mark = new;
        self.silent = self.silent + u64::from(old.has_answered()) - u64::from(new.has_answered());
        self.unasked = self.unasked + u64::from(new.probe_count() == 0) - u64::from(old.probe_count() == 0);
        self.due = self.due + u64::from(new.is_due()) - u64::from(old.is_due());
        old
    }
}
