//! Names, however they are spelt.

/// Any text, as lower-case words joined by hyphens.
pub fn slug(text: &str) -> String {
    let ascii = deunicode::deunicode(text).to_lowercase();
    ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Only the letters and digits of a text, in lower case, so that `Till 3`, `till-3` and `TILL3` compare equal.
pub fn letters(text: &str) -> String {
    slug(text).replace('-', "")
}

/// Makes a slug start with a letter, as the name of a Service must.
pub fn as_name(slug: String) -> String {
    if slug.starts_with(|c: char| c.is_ascii_digit()) { format!("device-{slug}") } else { slug }
}
