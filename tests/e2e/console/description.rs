//! The API's answers, held against its OpenAPI description.

use std::collections::BTreeSet;

use arpscope_lab::{Console, Json, eventually, repository};
use serde_json::{Value, json};

/// Checks these routes on a Site that has something for each to list.
pub(crate) fn check_lists(console: &Console, paths: &[&str], site: &str) {
    let description = Json::parse(&console.get("/api/v1/openapi.json").1);
    for &path in paths {
        let operation = &description.at("paths")[path];
        let route = format!("{}?site={site}{}", &path[1..], if path == "/holders" { "&ip=198.18.0.70" } else { "" });
        console.wait(&route, |items| !items.is_empty());
        let page = Json::parse(&console.get(&format!("/api/v1/{route}")).1);
        let schema = &operation["get"]["responses"]["200"]["content"]["application/json"]["schema"];
        assert_conforms(&page.0, schema, &description, path);

        let keys = |route: &str| {
            let key = |item: &Json| ["id", "name", "mac", "at", "from"].map(|key| item.text(key).to_owned());
            console.items(route).iter().map(key).collect::<Vec<_>>()
        };
        eventually(|| keys(&route) == keys(&format!("{route}&limit=1")));

        // A refusal lists the parameters that the route takes.
        let parameters = Json(operation["get"].clone()).list("parameters");
        let described = parameters.iter().map(|parameter| parameter.text("name")).collect::<Vec<_>>().join(", ");
        let (status, body) = console.get(&format!("/api/v1/{route}&sight=a"));
        assert!(status == 400 && body.contains(&format!("is not one of {described}.")), "{body}");
    }
}

/// Checks the routes of history on a Site that has something for each to list, and that once used 198.18.0.70.
pub(super) fn check(console: &Console, site: &str) {
    let description = Json::parse(&console.get("/api/v1/openapi.json").1);
    let mut paths: BTreeSet<String> = description.at("paths").as_object().unwrap().keys().cloned().collect();
    assert_eq!(paths, routes_in_the_manual());
    // This console has no other clusters to list, and nobody has responded to an incident.
    paths.retain(|path| !["/clusters", "/incidents", "/acknowledgements", "/maintenance"].contains(&path.as_str()));
    // The tests of the register have what these need.
    paths.retain(|path| !["/edits", "/replacements"].contains(&path.as_str()) && !path.starts_with("/reports/"));
    check_lists(console, &Vec::from_iter(paths.iter().map(String::as_str)), site);
    for (query, cause) in [("mac=till", "a MAC address"), ("since=Tuesday", "a time"), ("kind=Lost", "one of")] {
        let (status, body) = console.get(&format!("/api/v1/changes?{query}"));
        assert!(status == 400 && body.contains(cause), "{body}");
    }
    assert_eq!(console.items("machines?type=%00&q=%25"), []);
    assert_eq!(console.get("/api/v1/machines?site=%00").0, 404);
}

/// The first column of the manual's table of routes.
fn routes_in_the_manual() -> BTreeSet<String> {
    let manual = std::fs::read_to_string(repository("docs/console.md")).unwrap();
    let rows = manual.lines().skip_while(|line| !line.starts_with("| Route,")).take_while(|line| line.starts_with('|'));
    let cells = rows.skip(2).filter_map(|row| row.split('|').nth(1));
    let routes = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    routes.filter(|&route| route != "/openapi.json").map(String::from).collect()
}

/// Stricter than JSON Schema, because a field that is not described is a fault.
fn assert_conforms(value: &Value, schema: &Value, description: &Json, path: &str) {
    if let Some(reference) = schema["$ref"].as_str() {
        return assert_conforms(value, description.at(&reference[2..]), description, path);
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        let allows = |choice: &&Value| {
            (choice["type"] == "null") == value.is_null() && choice.get("const").is_none_or(|only| only == value)
        };
        let choice = choices.iter().find(allows).unwrap_or_else(|| panic!("{path}: {value} is not in {schema}"));
        return assert_conforms(value, choice, description, path);
    }
    let kinds = schema["type"].as_array().cloned().unwrap_or_else(|| vec![schema["type"].clone()]);
    assert!(kinds.contains(&json!(kind)), "{path}: {value} is not as {schema}");
    assert!(schema["enum"].as_array().is_none_or(|values| values.contains(value)), "{path}: {value}");
    for item in value.as_array().into_iter().flatten() {
        assert_conforms(item, &schema["items"], description, path);
    }
    if let Some(fields) = value.as_object() {
        for name in schema["required"].as_array().into_iter().flatten() {
            assert!(fields.contains_key(name.as_str().unwrap()), "{path} lacks {name}");
        }
        for (name, field) in fields {
            let described = schema["properties"].get(name).unwrap_or_else(|| panic!("{path}.{name} is not described"));
            assert_conforms(field, described, description, &format!("{path}.{name}"));
        }
    }
}
