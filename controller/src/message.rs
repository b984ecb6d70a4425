//! Wording that conditions and Events share.

use arpscope_notation::text::listed;

/// Lists the first five names for a message, and counts the rest. None if there are no names.
pub(crate) fn short_list(names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let mut names = names.into_iter().peekable();
    names.peek().is_some().then(|| listed(names, 5))
}
