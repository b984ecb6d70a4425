//! Wording that conditions and Events share.

/// Lists the first five names for a message, and counts the rest. None if there are no names.
pub(crate) fn short_list(names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(5).map(|name| name.to_string()).collect();
    match names.count() {
        _ if first.is_empty() => None,
        0 => Some(first.join(", ")),
        more => Some(format!("{} and {more} more", first.join(", "))),
    }
}
