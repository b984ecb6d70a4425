//! An Arpscan's Deployment. The Deployment holds no scan settings, because the scanner watches its Arpscan for those.

use arpscope_api::{Arpscan, ArpscanSpec, ArpscanStatus, ObjectKey, Phase};
use k8s_openapi::{
    api::core::v1::{
        Container, ContainerPort, EmptyDirVolumeSource, EnvVar, EnvVarSource, HTTPGetAction, ObjectFieldSelector,
        PodSpec, Probe, Volume, VolumeMount,
    },
    apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString},
};
use kube::api::ObjectMeta;

use super::{
    pipeline::{Context, Module, Unready},
    pod,
    scanner_access::account,
};
use crate::{cache::Purpose, children::Rendered, config::Config, kind::Kind, plan::ReconcilePlan};

/// The rate of a scanner with Multus networks. Such a network may use the same switch port as the node's agent, and a
/// pod has no way to find out. Added to that agent's 10 and a client's 3, this stays under the 15 frames a second at
/// which a switch may shut the port.
const ATTACHED_RATE: u32 = 1;

const STATE_DIR: &str = "/var/lib/arpscope";

pub(super) struct Scanner;

fn container(config: &Config, key: &ObjectKey, arpscan: &ArpscanSpec) -> Container {
    let mut args = vec![
        "agent".to_owned(),
        format!("--arpscan={key}"),
        // The kubelet's probes go to the pod's own address, which may be IPv6. On the host network, listening on IPv4
        // only avoids opening the node's IPv6 side.
        format!("--listen={}:{}", if arpscan.host_network { "0.0.0.0" } else { "[::]" }, arpscan.port),
        format!("--max-rate={}", config.max_rate),
        format!("--state-dir={STATE_DIR}"),
    ];
    if !arpscan.networks.is_empty() {
        args.push(format!("--rate={ATTACHED_RATE}"));
    }
    let probe = |path: &str, period: i32| Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.to_owned()),
            port: IntOrString::String("arpscan".to_owned()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period),
        ..Probe::default()
    };
    let port = ContainerPort {
        name: Some("arpscan".to_owned()),
        container_port: arpscan.port.into(),
        protocol: Some("TCP".to_owned()),
        ..ContainerPort::default()
    };
    let field = ObjectFieldSelector { api_version: Some("v1".to_owned()), field_path: "status.podIP".to_owned() };
    let value_from = Some(EnvVarSource { field_ref: Some(field), ..EnvVarSource::default() });
    Container {
        name: "arpscan".to_owned(),
        env: Some(vec![EnvVar { name: "POD_IP".to_owned(), value: None, value_from }]),
        command: Some(pod::strings(["arpscope"])),
        args: Some(args),
        ports: Some(vec![port]),
        readiness_probe: Some(Probe { failure_threshold: Some(15), ..probe("/readyz", 2) }),
        liveness_probe: Some(Probe { timeout_seconds: Some(5), ..probe("/healthz", 30) }),
        volume_mounts: Some(vec![VolumeMount {
            name: "state".to_owned(),
            mount_path: STATE_DIR.to_owned(),
            ..VolumeMount::default()
        }]),
        ..Container::default()
    }
}

impl Module<Arpscan> for Scanner {
    fn name(&self) -> &'static str {
        "scanner"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["access"]
    }

    fn render(&self, cx: &Context<'_, Arpscan>) -> Vec<Rendered> {
        let config = &cx.cache.config;
        let arpscan = &cx.parent.spec;
        let key = ObjectKey::of(&cx.parent.metadata);
        let state =
            EmptyDirVolumeSource { size_limit: Some(Quantity("64Mi".to_owned())), ..EmptyDirVolumeSource::default() };
        let is_pinned = !arpscan.node_selector.is_empty();
        let spec = PodSpec {
            host_network: Some(arpscan.host_network),
            node_selector: Some(arpscan.node_selector.clone()),
            tolerations: is_pinned.then(|| pod::tolerations(cx.cache.nodes_labelled(&arpscan.node_selector))),
            termination_grace_period_seconds: Some(10),
            volumes: Some(vec![Volume { name: "state".to_owned(), empty_dir: Some(state), ..Volume::default() }]),
            ..pod::spec(config, &account(cx.parent), true, container(config, &key, arpscan))
        };

        let mut annotations =
            pod::string_map([("prometheus.io/scrape", "true"), ("prometheus.io/port", &arpscan.port.to_string())]);
        if !arpscan.networks.is_empty() {
            annotations.insert("k8s.v1.cni.cncf.io/networks".to_owned(), arpscan.networks.join(","));
        }
        // These labels match Kubedge's arpscan operator, so that selectors written for that operator keep working.
        let selector = pod::string_map([("app", "kubedge"), ("kubedge_cr", &key.name)]);
        let mut labels = pod::labels("arpscan", &key.name);
        labels.extend(selector.clone());
        let metadata = ObjectMeta { annotations: Some(annotations), ..pod::labelled(&labels) };
        vec![Rendered::new(
            Kind::Deployment,
            key,
            &pod::deployment((!arpscan.suspend).into(), selector, metadata, spec),
        )]
    }

    fn observe(
        &self,
        cx: &Context<'_, Arpscan>,
        blocker: Option<Unready>,
        status: &mut ArpscanStatus,
        _: &mut ReconcilePlan,
    ) -> Result<(), Unready> {
        blocker.map_or(Ok(()), Err)?;
        let key = ObjectKey::of(&cx.parent.metadata);
        if !cx.parent.spec.suspend {
            let purpose = Purpose::Scanner(key.clone());
            pod::readiness(cx.cache, &key, &purpose)?;
            // Check the pod too. The phase Running makes the scanner's report count, and a Deployment's status lags
            // behind its pod's.
            if !cx.cache.own_pods.group(&purpose).any(|(_, pod)| pod.ready) {
                return Err(pod::delay(cx.cache, &purpose));
            }
        } else if !status.pod_names.is_empty() {
            return Err(Unready::waiting("waiting for its pod to stop"));
        }
        status.phase = Some(if cx.parent.spec.suspend { Phase::Suspended } else { Phase::Running });
        Ok(())
    }
}
