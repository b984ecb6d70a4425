//! The ConfigMap `<site>-hosts`: a hosts file that gives ready StatefulSet pods the same names at every site.

use arpscope_api::{ObjectKey, SITE_LABEL, Site};
use kube::ResourceExt;
use serde_json::json;

use super::pipeline::{Context, Module};
use crate::{children::Rendered, kind::Kind};

/// The most lines in the file. Even the longest possible lines then fit in a ConfigMap's 1 MiB.
const MAX_LINES: usize = 3000;

pub(super) struct Hosts;

impl Module<Site> for Hosts {
    fn name(&self) -> &'static str {
        "hosts"
    }

    fn render(&self, &Context { cache, parent }: &Context<'_, Site>) -> Vec<Rendered> {
        let site = parent.name_any();
        let domain = &cache.config.cluster_domain;
        let mut lines = Vec::new();
        for (ObjectKey { namespace, name }, set) in cache.sets.group(&site) {
            let base = name.strip_suffix(&format!("-{site}")).unwrap_or(name);
            lines.extend(cache.pods_of(set).filter(|(_, pod)| pod.ready).filter_map(|(key, pod)| {
                let ordinal = key.name.strip_prefix(name)?;
                Some(format!("{} {base}{ordinal}.{}.{namespace}.svc.{domain}\n", pod.ip?, set.service))
            }));
        }
        lines.sort_unstable();
        lines.truncate(MAX_LINES);
        let body = json!({"metadata": {"labels": {SITE_LABEL: site}}, "data": {"hosts": lines.concat()}});
        vec![Rendered::new(Kind::ConfigMap, ObjectKey::new(&cache.config.namespace, &format!("{site}-hosts")), &body)]
    }
}
