//! The CustomResourceDefinitions, generated from the types. `make generate` writes them into the chart.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{Arpscan, CustomNodeConfig, Device, EdgeCluster, Site, Switch};

/// Every CRD, with its plural name.
pub fn crds() -> [(&'static str, Value); 6] {
    // Object names are used in labels and Service names, so the limits leave room for a suffix.
    let label = |max: usize, first: &str, start: &str| {
        Some(json!([{
            "rule": format!("size(self.metadata.name) <= {max} && self.metadata.name.matches('^[{first}][-a-z0-9]*$')"),
            "message": format!("metadata.name must be at most {max} lower-case letters, digits and hyphens{start}"),
        }]))
    };
    [
        ("customnodeconfigs", crd::<CustomNodeConfig>(None)),
        ("sites", crd::<Site>(label(50, "a-z0-9", ""))),
        ("devices", crd::<Device>(label(63, "a-z", ", and start with a letter"))),
        ("arpscans", crd::<Arpscan>(label(50, "a-z0-9", ""))),
        ("switches", crd::<Switch>(label(63, "a-z0-9", ""))),
        ("edgeclusters", crd::<EdgeCluster>(label(EdgeCluster::MAX_NAME, "a-z0-9", ""))),
    ]
}

fn crd<K: CustomResourceExt>(name_rule: Option<Value>) -> Value {
    let mut crd = json!(K::crd());
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    if let Some(rule) = name_rule {
        schema["x-kubernetes-validations"] = rule;
    }
    tidy(schema);
    crd
}

/// Removes the parts of a schema that the API server would warn about or has no use for.
fn tidy(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            // No field needs to be nullable, because an absent field is never written as null.
            fields.remove("nullable");
            if let Some(Value::Array(values)) = fields.get_mut("enum") {
                values.retain(|value| !value.is_null());
            }
            if let Some(format @ ("uint16" | "uint32")) = fields.get("format").and_then(Value::as_str) {
                let maximum = if format == "uint16" { u16::MAX.into() } else { i32::MAX };
                fields.entry("maximum").or_insert(maximum.into());
                fields.insert("format".to_owned(), "int32".into());
            }
            // `kubectl explain` wraps text itself, and would keep the line ends of the doc comments as well.
            if let Some(Value::String(description)) = fields.get_mut("description") {
                *description = description.replace('\n', " ");
            }
            for bound in ["minimum", "maximum"] {
                fields.entry(bound).and_modify(|bound| *bound = json!(bound.as_f64().unwrap_or_default() as i64));
            }
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}
