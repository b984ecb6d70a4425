//! What a sweep knows of each of its targets, in one byte for each.

/// The state of one address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark(u8);

impl Mark {
    /// How many probes have been sent for it, up to fifteen.
    const ASKS: u8 = 0x0f;
    /// A frame has come from it, whether asked for or not.
    const ANSWERED: u8 = 0x10;
    /// That frame came before the sweep was resumed, so the device may have gone.
    const ANSWERED_EARLIER: u8 = 0x20;
    /// This lap has asked for it.
    const VISITED: u8 = 0x40;
    /// This lap has put it ahead of the others.
    const PROMOTED: u8 = 0x80;

    /// What an earlier sweep had done for it.
    pub(super) fn resumed(asks: u8, answered: bool) -> Self {
        Self(asks | if answered { Self::ANSWERED | Self::ANSWERED_EARLIER } else { 0 })
    }

    fn has(self, bit: u8) -> bool {
        self.0 & bit != 0
    }

    pub(super) fn asks(self) -> u8 {
        self.0 & Self::ASKS
    }

    pub(super) fn has_answered(self) -> bool {
        self.has(Self::ANSWERED)
    }

    pub(super) fn has_answered_since_resuming(self) -> bool {
        self.has_answered() && !self.has(Self::ANSWERED_EARLIER)
    }

    /// Whether this lap has yet to ask for it. Even one that was overheard is asked once, to find a second device on it.
    pub(super) fn is_due(self) -> bool {
        !self.has(Self::VISITED) && (self.asks() == 0 || !self.has_answered())
    }
}

/// The marks by position in the targets, and counts that are kept in step with them.
#[derive(Debug)]
pub(super) struct Marks {
    marks: Vec<Mark>,
    /// How many have not answered.
    silent: u64,
    /// How many have never been asked for.
    unasked: u64,
    /// How many this lap has yet to ask for.
    due: u64,
}

impl Marks {
    pub(super) fn new(marks: Vec<Mark>) -> Self {
        let count = |is_counted: fn(&&Mark) -> bool| marks.iter().filter(is_counted).count() as u64;
        let (silent, unasked) = (count(|mark| !mark.has_answered()), count(|mark| mark.asks() == 0));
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

    /// Starts a lap, which passes over those that have had this many probes.
    pub(super) fn start_lap(&mut self, enough_asks: u32) {
        self.due = 0;
        for mark in &mut self.marks {
            mark.0 &= !(Mark::VISITED | Mark::PROMOTED);
            if u32::from(mark.asks()) >= enough_asks {
                mark.0 |= Mark::VISITED;
            }
            self.due += u64::from(mark.is_due());
        }
    }

    pub(super) fn on_probe(&mut self, position: u64) {
        self.update(position, |mark| (mark.0 | Mark::VISITED) + u8::from(mark.asks() < Mark::ASKS));
    }

    /// Takes back a probe that went nowhere.
    pub(super) fn on_probe_lost(&mut self, position: u64) {
        self.update(position, |mark| (mark.0 & !Mark::VISITED) - u8::from(mark.asks() > 0));
    }

    /// Gives the mark as it was.
    pub(super) fn on_frame(&mut self, position: u64) -> Mark {
        self.update(position, |mark| (mark.0 | Mark::ANSWERED) & !Mark::ANSWERED_EARLIER)
    }

    /// Says whether it is due, and this is the lap's first call for it.
    pub(super) fn promote(&mut self, position: u64) -> bool {
        self.is_due(position) && !self.update(position, |mark| mark.0 | Mark::PROMOTED).has(Mark::PROMOTED)
    }

    fn update(&mut self, position: u64, change: impl FnOnce(Mark) -> u8) -> Mark {
        let mark = &mut self.marks[position as usize];
        let (old, new) = (*mark, Mark(change(*mark)));
        *mark = new;
        self.silent = self.silent + u64::from(old.has_answered()) - u64::from(new.has_answered());
        self.unasked = self.unasked + u64::from(new.asks() == 0) - u64::from(old.asks() == 0);
        self.due = self.due + u64::from(new.is_due()) - u64::from(old.is_due());
        old
    }
}
