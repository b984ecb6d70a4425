//! An Arpscan's Deployment. Scan settings are not in it: the scanner watches its Arpscan for those.

use arpscope_api::{Arpscan, ArpscanStatus, ObjectKey, Phase};
use serde_json::json;

use super::{Context, Module, Unready, pod, scanner_access::account};
use crate::{
    children::{Kind, Rendered},
    plan::Plan,
    world::Purpose,
};

/// A Multus network may leave by the same switch port as the node's agent, which a pod has no way
/// to find out. With that agent's 10 and a client's 3, one more still stays under 15.
const ATTACHED_RATE: u32 = 1;

pub(super) struct Scanner;

impl Module<Arpscan> for Scanner {
    fn name(&self) -> &'static str {
        "scanner"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["access"]
    }

    fn render(&self, cx: &Context<'_, Arpscan>) -> Vec<Rendered> {
        let (config, arpscan, key) = (&cx.world.config, &cx.parent.spec, ObjectKey::of(&cx.parent.metadata));
        let mut args = vec![
            "agent".to_owned(),
            format!("--arpscan={key}"),
            // A pod's own address, which its probes go to, may be IPv6.
            format!("--listen={}:{}", if arpscan.host_network { "0.0.0.0" } else { "[::]" }, arpscan.port),
            format!("--max-rate={}", config.max_rate),
            "--state-dir=/var/lib/arpscope".to_owned(),
        ];
        let mut annotations = json!({"prometheus.io/scrape": "true", "prometheus.io/port": arpscan.port.to_string()});
        if !arpscan.networks.is_empty() {
            args.push(format!("--rate={ATTACHED_RATE}"));
            annotations["k8s.v1.cni.cncf.io/networks"] = json!(arpscan.networks.join(","));
        }
        let container = json!({
            "name": "arpscan",
            "command": ["arpscope"],
            "args": args,
            "ports": [{"name": "arpscan", "containerPort": arpscan.port, "protocol": "TCP"}],
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": "arpscan"}, "periodSeconds": 2, "failureThreshold": 15},
            "livenessProbe": {"httpGet": {"path": "/healthz", "port": "arpscan"}, "periodSeconds": 30, "timeoutSeconds": 5},
            "volumeMounts": [{"name": "state", "mountPath": "/var/lib/arpscope"}],
        });
        let mut spec = pod::spec(config, &account(cx.parent), true, container);
        spec["hostNetwork"] = json!(arpscan.host_network);
        spec["nodeSelector"] = json!(arpscan.node_selector);
        if !arpscan.node_selector.is_empty() {
            spec["tolerations"] = pod::tolerations(cx.world.nodes_labelled(&arpscan.node_selector));
        }
        spec["terminationGracePeriodSeconds"] = json!(10);
        spec["volumes"] = json!([{"name": "state", "emptyDir": {"sizeLimit": "16Mi"}}]);
        // As in Kubedge's arpscan operator, so that selectors written for it keep working.
        let selector = json!({"app": "kubedge", "kubedge_cr": key.name});
        let mut labels = pod::labels("arpscan", &key.name);
        (labels["app"], labels["kubedge_cr"]) = (selector["app"].clone(), selector["kubedge_cr"].clone());
        let template = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
        vec![Rendered::new(Kind::Deployment, key, pod::deployment((!arpscan.suspend).into(), &selector, template))]
    }

    fn observe(
        &self,
        cx: &Context<'_, Arpscan>,
        held: Option<Unready>,
        status: &mut ArpscanStatus,
        _: &mut Plan,
    ) -> Result<(), Unready> {
        held.map_or(Ok(()), Err)?;
        let key = ObjectKey::of(&cx.parent.metadata);
        if !cx.parent.spec.suspend {
            pod::readiness(cx.world, &key, &Purpose::Scanner(key.clone()))?;
        } else if !status.pod_names.is_empty() {
            return Err(Unready::Waiting("waiting for its pod to stop".to_owned()));
        }
        status.phase = Some(if cx.parent.spec.suspend { Phase::Suspended } else { Phase::Running });
        Ok(())
    }
}
