//! Files that are made from the code, and must not drift from it. `make generate` rewrites them.

use std::{collections::BTreeSet, fmt::Write, fs};

use arpscope_lab::{Run, repository, sh};
use serde_json::{Value, json};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![crds, resource_tables, command_reference, values_table, scan_values, hints_use_full_names]
}

pub(crate) const PLUGIN_COMMANDS: [&str; 17] = [
    "devices",
    "whohas",
    "history",
    "console",
    "map",
    "rescan",
    "import",
    "adopt",
    "export",
    "netbox diff",
    "netbox pull",
    "netbox push",
    "enroll",
    "ports",
    "topology",
    "doctor",
    "completion",
];

/// KubeEdge and OpenYurt have `devices` too, and Skupper has `sites`.
fn hints_use_full_names() {
    let short = r"kubectl( +(-n|--namespace) +\S+| +-\S+)* +(?!arpscope )[a-z]+( +(-n|--namespace|-l|-o) +\S+| +-\S+)* +(\S+,)?(device|site)s?(?![\w.-])";
    // grep ends with 0 for a match, with 1 for none, and with 2 if it could not look.
    let search = |places: &str, input: &str| {
        let line = format!("cd {}; grep -rnoP '{short}' {places}", repository("").display());
        Run::shell(std::process::Command::new("env"), &line, input)
    };
    for wrong in
        ["kubectl get devices", "kubectl -n a edit site/b", "kubectl get -A cnc,sites`", "\"kubectl get site\""]
    {
        assert_eq!(search("-", &format!("kubectl arpscope devices, or {wrong}")).code, Some(0), "{wrong}");
    }
    let found = search("docs README.md CHANGELOG.md charts agent console controller lib packaging plugin", "");
    assert_eq!(found.code, Some(1), "{}{}", found.out, found.err);
}

pub(crate) fn check(path: &str, expected: &str) {
    if std::env::var_os("ARPSCOPE_UPDATE").is_some() {
        fs::write(repository(path), expected).unwrap();
    }
    let stored = fs::read_to_string(repository(path)).unwrap_or_default();
    let difference = stored.lines().zip(expected.lines()).find(|(stored, expected)| stored != expected);
    assert!(stored == expected, "{path} is out of date, so run `make generate`: {difference:?}");
}

/// Checks the part of a page between `<!-- generated: NAME -->` and the next `<!-- end -->`.
fn check_section(path: &str, name: &str, expected: &str) {
    let (page, marker) = (fs::read_to_string(repository(path)).unwrap(), format!("<!-- generated: {name} -->\n"));
    let (before, rest) = page.split_once(&marker).unwrap_or_else(|| panic!("{path} has no {marker}"));
    check(path, &format!("{before}{marker}{expected}{}", &rest[rest.find("<!-- end -->").unwrap()..]));
}

/// A scrape must be clean by promtool's rules, and have exactly the golden file's metrics and label names.
pub(crate) fn check_scrape(component: &str, scrape: &str) {
    Run::shell(std::process::Command::new("env"), "promtool check metrics", scrape).ok();
    let (mut golden, mut table) =
        (String::new(), "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n".to_owned());
    let mut families: Vec<&str> = scrape.split("# HELP ").skip(1).collect();
    families.sort_unstable();
    for family in families {
        let [help, kind, sample] = [0, 1, 2].map(|line| family.lines().nth(line).unwrap());
        let ((name, help), kind) = (help.split_once(' ').unwrap(), kind.rsplit(' ').next().unwrap());
        let labels = sample
            .split_once('{')
            .map_or("", |(_, labels)| labels)
            .split("\",")
            .filter_map(|pair| pair.split_once('='));
        let labels = labels.map(|(label, _)| label).filter(|&label| label != "le").collect::<BTreeSet<_>>().into_iter();
        let labels = labels.collect::<Vec<_>>().join(", ");
        writeln!(golden, "{name} {kind} {{{labels}}}").unwrap();
        writeln!(table, "| `{name}` | {kind} | {labels} | {help} |").unwrap();
    }
    check(&format!("tests/golden/{component}.metrics"), &golden);
    check_section("docs/metrics.md", component, &table);
}

fn crds() {
    for (plural, crd) in arpscope_api::crds() {
        let yaml = serde_saphyr::to_string(&crd).unwrap();
        check(
            &format!("charts/arpscope/crds/{plural}.yaml"),
            &format!("---\n# Generated from lib/api/src/resource by `make generate`.\n{yaml}"),
        );
    }
}

/// A row for each described field under `schema`, without going into those named in `leaves`.
fn rows(path: &str, schema: &Value, leaves: &[&str], row: &mut impl FnMut(&str, &Value)) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}{}{name}", if path.is_empty() { "" } else { "." });
        if field["description"].is_string() {
            row(&path, field);
        }
        if !leaves.contains(&name.as_str()) {
            rows(&path, field, leaves, row);
            rows(&format!("{path}[]"), &field["items"], leaves, row);
            rows(&format!("{path}.*"), &field["additionalProperties"], leaves, row);
        }
    }
}

fn meaning(field: &Value) -> String {
    field["description"].as_str().unwrap().replace('*', "\\*")
}

fn resource_tables() {
    let table = |schema: &Value, leaves: &[&str]| {
        let mut table = "| Field | Type | Meaning |\n|---|---|---|\n".to_owned();
        rows("", schema, leaves, &mut |path, field| {
            writeln!(
                table,
                "| `{path}` | {} | {} |",
                field["type"].as_str().unwrap_or("integer or string"),
                meaning(field)
            )
            .unwrap();
        });
        table
    };
    for (plural, crd) in arpscope_api::crds() {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let mut leaves = vec!["scan", "override", "conditions", "nodeSelector", "others", "candidate"];
        leaves.extend(["interfaces", "summary", "agent", "rescan", "modules"].iter().filter(|_| plural == "arpscans"));
        check_section("docs/resources.md", plural, &table(schema, &leaves));
        if plural == "sites" {
            check_section(
                "docs/resources.md",
                "scan",
                &table(&schema["properties"]["spec"]["properties"]["scan"], &[]),
            );
        }
    }
}

fn command_reference() {
    let plugin = PLUGIN_COMMANDS.map(|name| format!("kubectl arpscope {name}"));
    let mut text = String::new();
    for command in [
        "arpscope scan",
        "arpscope agent",
        "arpscope switches",
        "arpscope poller",
        "arpscope-controller",
        "arpscope-console",
        "arpscope-console relay",
    ]
    .map(String::from)
    .into_iter()
    .chain(plugin)
    {
        let help = sh(&format!("NODE_NAME= COLUMNS=110 {command} -h"));
        // Every plugin command ends on the same flags.
        let own = help.split("\nAs in kubectl:").next().unwrap();
        let own: Vec<&str> = own.lines().filter(|line| !line.contains("Print help")).map(str::trim_end).collect();
        write!(text, "\n### {command}\n\n```text\n{}\n```\n", own.join("\n").trim_end()).unwrap();
    }
    check_section("docs/commands.md", "help", &text);
}

fn values_table() {
    let read = |file: &str| fs::read_to_string(repository("charts/arpscope").join(file)).unwrap();
    let (schema, values): (Value, Value) =
        (read("values.schema.json").parse().unwrap(), serde_saphyr::from_str(&read("values.yaml")).unwrap());
    let mut table = "| Value | Default | Meaning |\n|---|---|---|\n".to_owned();
    rows("", &schema, &["scan"], &mut |path, field| {
        let default = values.pointer(&format!("/{}", path.replace('.', "/"))).unwrap();
        writeln!(table, "| `{path}` | `{default}` | {} |", meaning(field)).unwrap();
    });
    check_section("charts/arpscope/README.md", "values", &table);
}

/// The scan settings in the chart's schema, from the one after its two lists. Helm has no CEL, so patterns stand in.
fn scan_values() {
    const PATH: &str = "charts/arpscope/values.schema.json";
    let (_, site) = arpscope_api::crds().into_iter().find(|(plural, _)| *plural == "sites").unwrap();
    let scan = site.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/scan").unwrap();
    let fields = scan["properties"].as_object().unwrap().iter();
    let lines = fields.filter(|(name, _)| !["interfaces", "exclude"].contains(&name.as_str())).map(|(name, field)| {
        let mut schema = field.as_object().unwrap().clone();
        if schema.contains_key("enum") {
            schema.remove("type");
        }
        schema.retain(|keyword, _| ["type", "enum", "minimum", "maximum"].contains(&keyword.as_str()));
        let is_duration = field["x-kubernetes-validations"].to_string().contains("must be a duration");
        let schema = if is_duration { json!({"$ref": "#/definitions/duration"}) } else { schema.into() };
        format!("            \"{name}\": {schema}")
    });

    let stored = fs::read_to_string(repository(PATH)).unwrap();
    let exclude = stored.find("\"exclude\"").unwrap();
    let (start, end) =
        (exclude + stored[exclude..].find('\n').unwrap(), exclude + stored[exclude..].find("\n          }").unwrap());
    check(PATH, &format!("{}\n{}{}", &stored[..start], lines.collect::<Vec<_>>().join(",\n"), &stored[end..]));
}
