//! A Site's Switches as a picture. It is an indented tree, which grows downwards and so fits a phone.

use arpscope_fleet::{Branch, LanView};
use arpscope_model::{Attachment, SwitchState};
use arpscope_notation::text::shortened;

use super::wording::{self, Badge, MachineRow};

/// The height of a line of the tree, and the width of one step of indenting, in pixels.
pub(super) const ROW: usize = 44;
const STEP: usize = 22;
/// The deepest indent. Switches below it line up.
const MAX_DEPTH: usize = 5;
/// The most missing Devices that are named under one Switch.
const MAX_NAMED: usize = 12;
/// The most bytes of a name that fit beside the deepest indent.
const MAX_TITLE: usize = 28;

/// A line of the tree: a Switch, or a Device that is missing from one.
pub(super) struct Twig {
    pub(super) x: usize,
    pub(super) y: usize,
    /// The top left corner of the Switch that this hangs on.
    pub(super) parent: Option<(usize, usize)>,
    pub(super) shape: &'static str,
    pub(super) title: String,
    pub(super) detail: String,
    pub(super) url: String,
}

/// A Switch's state. Without a current report of the LAN, its status may be stale too.
pub(super) fn badge(view: &LanView, branch: &Branch<'_>) -> Badge {
    let (shape, word) = match branch.switch.state() {
        SwitchState::NotPolled => ("unknown", "Not polled"),
        _ if view.lan().current().next().is_none() => ("unknown", "Not observed"),
        SwitchState::Pending => ("unknown", "Not read yet"),
        SwitchState::Ready => ("online", "Answers"),
        SwitchState::Partial => ("conflict", "Read in part"),
        SwitchState::BadCredentials => ("conflict", "Wrong credentials"),
        SwitchState::Unreachable => ("missing", "No answer"),
    };
    Badge { shape, word }
}

/// The Switch's state, where it hangs, and how many of its ports need a look.
fn detail(view: &LanView, branch: &Branch<'_>) -> String {
    let ailing = view.ports(branch).iter().filter(|port| !port.findings.is_empty()).count();
    let parts = [
        Some(badge(view, branch).word.to_owned()),
        branch.report.parent.as_ref().filter(|_| branch.depth > 0).map(|parent| Attachment::place("on", &parent.port)),
        (ailing > 0).then(|| format!("{} to check", wording::count(ailing, "port"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub(super) fn of(site: &str, view: &LanView) -> Vec<Twig> {
    let mut twigs: Vec<Twig> = Vec::new();
    // The corners of the Switches above the next one.
    let mut above: Vec<(usize, usize)> = Vec::new();
    let mut add = |depth: usize, parent, shape, title: &str, detail: String, url: String| {
        let corner = (depth.min(MAX_DEPTH) * STEP, twigs.len() * ROW);
        let title = shortened(title, MAX_TITLE).into_owned();
        twigs.push(Twig { x: corner.0, y: corner.1, parent, shape, title, detail, url });
        corner
    };
    for branch in view.wiring().tree() {
        above.truncate(branch.depth);
        let url = wording::switch_url(site, branch.name);
        let shape = badge(view, &branch).shape;
        let corner = add(branch.depth, above.last().copied(), shape, branch.name, detail(view, &branch), url.clone());
        above.push(corner);

        let missing = view.missing_on(branch.name);
        let unnamed = missing.len().saturating_sub(MAX_NAMED);
        for (port, view) in missing.into_iter().take(MAX_NAMED) {
            let machine = MachineRow { site: site.to_owned(), view };
            let detail = Attachment::place("Missing · on", &port);
            add(branch.depth + 1, Some(corner), "missing", &machine.title(), detail, machine.url());
        }
        if unnamed > 0 {
            add(branch.depth + 1, Some(corner), "missing", &format!("{unnamed} more"), "Missing".to_owned(), url);
        }
    }
    twigs
}
