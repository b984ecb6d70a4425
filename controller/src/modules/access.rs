//! A ServiceAccount that can read some objects by their names, and write their statuses.

use arpscope_api::ObjectKey;
use serde_json::json;

use crate::{children::Rendered, kind::Kind};

/// The account, its Role and their binding, which all have one name.
pub(super) fn own_objects(account: &ObjectKey, plural: &str, names: &[String]) -> Vec<Rendered> {
    let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": ["edge.arpscope.dev"], "resources": [resource], "resourceNames": names, "verbs": verbs});
    // A rule with no names would be about every object.
    let rules = [rule(plural, &["list", "watch"]), rule(&format!("{plural}/status"), &["patch"])];
    let rules = if names.is_empty() { &[][..] } else { &rules };
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": account.name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
    });
    vec![
        Rendered::new(Kind::ServiceAccount, account.clone(), &json!({})),
        Rendered::new(Kind::Role, account.clone(), &json!({"rules": rules})),
        Rendered::new(Kind::RoleBinding, account.clone(), &binding),
    ]
}
