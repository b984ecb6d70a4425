//! The fields of a Device that have headings of the user's own, and their form as one text.

use std::collections::BTreeMap;

use arpscope_api::DeviceSpec;
use arpscope_notation::text::quoted;

/// Texts by their headings.
pub type OwnFields = BTreeMap<String, String>;

fn line((heading, text): (&String, &String)) -> String {
    format!("{heading}: {text}").replace(['\r', '\n'], " ").trim().to_owned()
}

/// A line for each field.
pub fn text(fields: &OwnFields) -> String {
    Vec::from_iter(fields.iter().map(line)).join("\n")
}

/// Reads an edited [`text`]. A line that is unchanged keeps its field exactly, whatever colons and line ends that has.
pub fn parse(typed: &str, before: &OwnFields) -> Result<OwnFields, String> {
    let mut fields = OwnFields::new();
    for typed in typed.lines().map(str::trim).filter(|typed| !typed.is_empty()) {
        let unchanged = before.iter().find(|&field| line(field) == typed);
        let edited = || typed.split_once(':').map(|(heading, text)| (heading.trim(), text.trim()));
        let (heading, text) = (unchanged.map(|(heading, text)| (heading.as_str(), text.as_str())).or_else(edited))
            .ok_or_else(|| format!("{} is not of the form Heading: text", quoted(typed)))?;
        if fields.insert(heading.to_owned(), text.to_owned()).is_some() {
            return Err(format!("the heading {} comes twice", quoted(heading)));
        }
    }
    check(&fields).map(|()| fields)
}

/// Fails if the API server would refuse these fields.
pub fn check(fields: &OwnFields) -> Result<(), String> {
    let (most, longest) = (DeviceSpec::MAX_FIELDS, DeviceSpec::MAX_TEXT);
    if fields.len() > most {
        return Err(format!("there are {} other fields, and the limit is {most}", fields.len()));
    }
    for (heading, text) in fields {
        if heading.is_empty() {
            return Err(format!("the text {} has no heading", quoted(text)));
        }
        if [heading, text].iter().any(|part| part.chars().count() > longest) {
            return Err(format!("the field {} has more than the limit of {longest} characters", quoted(heading)));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_of_one_line_keeps_the_others_exactly() {
        let before = OwnFields::from([("Time: UTC".into(), "two\nlines".into()), ("URL".into(), "http://a".into())]);
        let after = parse(&(text(&before).replace("//a", "//b") + "\r\n\n Lease :  2029 "), &before).unwrap();
        assert_eq!([&after["Time: UTC"], &after["URL"], &after["Lease"]], ["two\nlines", "http://b", "2029"]);
        for (typed, cause) in [("a", "Heading: text"), ("a: 1\na: 2", "twice"), (": 1", "no heading")] {
            assert!(parse(typed, &before).unwrap_err().contains(cause));
        }
    }
}
