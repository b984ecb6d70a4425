//! kubectl's JSONPath templates. The paths in them are RFC 9535's, without the leading `$`.

use std::str::FromStr;

use arpscope_notation::text::{printable, printable_json, quoted};
use jsonpath_rust::JsonPath;
use serde_json::Value;

/// The most brackets in a path. The path parser takes time that is exponential in how deep brackets nest.
const MAX_BRACKETS: usize = 8;
const MAX_RANGES: usize = 4;

/// A JSONPath, such as `.machine.name` or `{.ip}`.
#[derive(Clone, Debug)]
pub(crate) struct Path(String);

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches('{').trim_end_matches('}').trim().trim_start_matches(['$', '@']);
        let path = match bare {
            "" | "." => "$".to_owned(),
            _ if bare.starts_with(['.', '[']) => format!("${bare}"),
            _ => format!("$.{bare}"),
        };
        if path.matches(['[', '(']).count() > MAX_BRACKETS {
            return Err(format!("a path may have at most {MAX_BRACKETS} brackets"));
        }
        match Value::Null.query(&path) {
            Ok(_) => Ok(Self(path)),
            Err(_) => Err(format!("{} is not a JSONPath such as .machine.name", quoted(text))),
        }
    }
}

impl Path {
    pub(crate) fn find<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        value.query(&self.0).unwrap_or_default()
    }

    /// The values that the path finds, as text that is safe to print on a terminal.
    pub(crate) fn texts(&self, value: &Value) -> Vec<String> {
        let text = |found: &Value| {
            found.as_str().map_or_else(|| printable_json(&found.to_string()), |text| printable(text).into_owned())
        };
        self.find(value).into_iter().filter(|found| !found.is_null()).map(text).collect()
    }
}

#[derive(Clone, Debug)]
enum TemplatePart {
    Text(String),
    Path(Path),
    Range(Path, Template),
}

/// A template, such as `{range .devices[*]}{.ip}{"\n"}{end}`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Template(Vec<TemplatePart>);

/// Splits at the `}` that ends an action.
fn action(text: &str) -> Option<(&str, &str)> {
    let mut quote = None;
    let mut is_escaped = false;
    for (index, c) in text.char_indices() {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (_, '\\') => is_escaped = true,
            (None, '}') => return Some((text[..index].trim(), &text[index + 1..])),
            (None, '"' | '\'') => quote = Some(c),
            (Some(opened), _) if opened == c => quote = None,
            _ => {}
        }
    }
    None
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        let mut template = Self::default();
        let mut open_ranges = Vec::new();
        while let Some((literal, rest)) = text.split_once('{') {
            template.0.push(TemplatePart::Text(literal.to_owned()));
            let (inside, rest) = action(rest).ok_or("a { is not closed")?;
            text = rest;
            if let Some(path) = inside.strip_prefix("range ") {
                if open_ranges.len() == MAX_RANGES {
                    return Err(format!("ranges may nest at most {MAX_RANGES} deep"));
                }
                open_ranges.push((path.parse()?, std::mem::take(&mut template)));
            } else if inside == "end" {
                let (path, outer) = open_ranges.pop().ok_or("an {end} has no {range}")?;
                let body = std::mem::replace(&mut template, outer);
                template.0.push(TemplatePart::Range(path, body));
            } else if let Some(quoted_text) =
                inside.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\'']))
            {
                let unescaped = serde_json::from_str(&format!("\"{quoted_text}\""));
                template
                    .0
                    .push(TemplatePart::Text(unescaped.map_err(|_| format!("{} is not a string", quoted(inside)))?));
            } else {
                template.0.push(TemplatePart::Path(inside.parse()?));
            }
        }
        template.0.push(TemplatePart::Text(text.to_owned()));
        if open_ranges.is_empty() { Ok(template) } else { Err("a {range} has no {end}".to_owned()) }
    }
}

impl Template {
    pub(crate) fn render(&self, value: &Value) -> String {
        let render = |part: &TemplatePart| match part {
            TemplatePart::Text(text) => text.clone(),
            TemplatePart::Path(path) => path.texts(value).join(" "),
            TemplatePart::Range(path, body) => path.find(value).into_iter().map(|item| body.render(item)).collect(),
        };
        self.0.iter().map(render).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn templates_render_as_kubectls_do() {
        let list =
            json!({"items": [{"ip": "a", "up": true, "by": ["x", "y"]}, {"ip": "b\u{1b}", "up": false, "by": []}]});
        for (template, expected) in [
            ("{.items[*].ip}", "a b\\u{1b}"),
            (r#"{.items[?(@.ip=="a")].by}"#, r#"["x","y"]"#),
            (r#"{range .items[*]}{.up}:{range .by[*]}{@},{end}{.absent}{"}\n"}{end}"#, "true:x,y,}\nfalse:}\n"),
        ] {
            assert_eq!(template.parse::<Template>().unwrap().render(&list), expected);
        }
        for bad in ["{.ip", "{end}", "{range .items[*]}", "{.items[}", r#"{"\q"}"#] {
            assert!(bad.parse::<Template>().is_err(), "{bad}");
        }
    }
}
