//! A scanner's ServiceAccount, which can read its own Arpscan and write that one status.

use arpscope_api::{Arpscan, ObjectKey};
use kube::ResourceExt;
use serde_json::json;

use super::pipeline::{Context, Module};
use crate::{children::Rendered, kind::Kind};

pub(super) struct ScannerAccess;

/// The name of the scanner's ServiceAccount. The chart's admission policy recognises a scanner by this prefix.
pub(super) fn account(arpscan: &Arpscan) -> String {
    format!("arpscan-{}", arpscan.name_any())
}

impl Module<Arpscan> for ScannerAccess {
    fn name(&self) -> &'static str {
        "access"
    }

    fn render(&self, cx: &Context<'_, Arpscan>) -> Vec<Rendered> {
        let key = ObjectKey::new(&cx.parent.namespace().unwrap_or_default(), &account(cx.parent));
        let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": ["edge.arpscope.dev"], "resources": [resource], "resourceNames": [cx.parent.name_any()], "verbs": verbs});
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": key.name},
            "subjects": [{"kind": "ServiceAccount", "namespace": key.namespace, "name": key.name}],
        });
        vec![
            Rendered::new(Kind::ServiceAccount, key.clone(), &json!({})),
            Rendered::new(
                Kind::Role,
                key.clone(),
                &json!({"rules": [rule("arpscans", &["list", "watch"]), rule("arpscans/status", &["patch"])]}),
            ),
            Rendered::new(Kind::RoleBinding, key, &binding),
        ]
    }
}
