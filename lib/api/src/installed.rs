//! Whether the cluster's CRDs are as new as this program. An API server drops a field that its CRD lacks, and says nothing.

use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;

use crate::{crds, within_deadline};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// A message with the remedy, if an installed CRD lacks a field or a value that this program knows.
pub async fn outdated_crds(kube: &kube::Client) -> kube::Result<Option<String>> {
    let kind = GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
    let api = Api::<DynamicObject>::all_with(kube.clone(), &ApiResource::from_gvk(&kind));
    for (plural, ours) in crds() {
        let installed = within_deadline(api.get_opt(ours["metadata"]["name"].as_str().unwrap_or_default())).await?;
        let installed = installed.map(|crd| crd.data).unwrap_or_default();
        let [ours, installed] = [&ours, &installed].map(|crd| crd.pointer(SCHEMA).unwrap_or(&Value::Null));
        if let Some(lacking) = first_lacking(plural, ours, installed) {
            return Ok(Some(format!(
                "the CRDs are older than this release, so the API server drops or refuses what is new, such as {lacking}: \
                 run `helm show crds CHART | kubectl apply --server-side --force-conflicts -f -`, or under Flux set \
                 spec.upgrade.crds to CreateReplace"
            )));
        }
    }
    Ok(None)
}

/// The path of the first field or value that our schema has, and the installed one has not.
fn first_lacking(path: &str, ours: &Value, installed: &Value) -> Option<String> {
    if !ours.is_object() {
        return None;
    }
    if !installed.is_object() {
        return Some(path.to_owned());
    }
    let is_refused = |value: &&Value| installed["enum"].as_array().is_some_and(|allowed| !allowed.contains(value));
    if let Some(value) = ours["enum"].as_array().into_iter().flatten().find(is_refused) {
        return Some(format!("{path}: {value}"));
    }
    let mut fields = ours["properties"].as_object().into_iter().flatten();
    let in_fields = fields
        .find_map(|(name, field)| first_lacking(&format!("{path}.{name}"), field, &installed["properties"][name]));
    let in_items = |key: &str| first_lacking(path, &ours[key], &installed[key]);
    in_fields.or_else(|| in_items("items")).or_else(|| in_items("additionalProperties"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_older_schema_lacks_something_and_a_newer_one_does_not() {
        let old = json!({"properties": {"list": {"items": {"properties": {"a": {"enum": ["A"]}}}}}});
        let with_value = json!({"properties": {"list": {"items": {"properties": {"a": {"enum": ["A", "B"]}}}}}});
        let with_field = json!({"properties": {"list": {"items": {"properties": {"a": {"enum": ["A"]}, "b": {}}}}}});
        assert_eq!(first_lacking("sites", &with_value, &old).unwrap(), r#"sites.list.a: "B""#);
        assert_eq!(first_lacking("sites", &with_field, &old).unwrap(), "sites.list.b");
        for newer in [&old, &with_value, &with_field] {
            assert_eq!(first_lacking("sites", &old, newer), None);
        }
    }
}
