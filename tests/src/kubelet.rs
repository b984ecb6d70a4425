//! Real nodes: a kubelet on containerd, and arpscope installed on them by Helm.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde_json::json;

use crate::{Cluster, Host, NAMESPACE, Process, is_root, program, repository, scratch, seal::cgroup, sh};

/// A static busybox that sleeps. It also serves as every pod's sandbox.
pub const PAUSE_IMAGE: &str = "localhost/pause:lab";

static PAUSE_ARCHIVE: LazyLock<String> = LazyLock::new(|| {
    let folder = scratch("pause");
    let in_folder = |script: &str| sh(&format!("cd {}; {script}", folder.display()));
    let layer = in_folder("cp \"$(command -v busybox)\" .; tar -cf layer.tar busybox; sha256sum layer.tar");
    let rootfs = json!({"type": "layers", "diff_ids": [format!("sha256:{}", &layer[..64])]});
    let config = json!({"os": "linux", "architecture": ARCH, "rootfs": rootfs, "config": {"Entrypoint": ["/busybox", "sleep", "7d"]}});
    let manifest = json!([{"Config": "config.json", "RepoTags": [PAUSE_IMAGE], "Layers": ["layer.tar"]}]);
    in_folder(&format!(
        "echo '{config}' >config.json; echo '{manifest}' >manifest.json; tar -cf image.tar *.json layer.tar"
    ));
    format!("{}/image.tar", folder.display())
});

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// An image archive of the programs under test. It is packed when it is first asked for.
pub fn image() -> PathBuf {
    static ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| {
        let archive = scratch("image").join("arpscope.tar");
        let script = repository("scripts/image");
        let programs = program("arpscope").with_file_name("");
        sh(&format!("{} {} {} localhost/arpscope:dev {ARCH}", script.display(), programs.display(), archive.display()));
        archive
    });
    ARCHIVE.clone()
}

/// The chart as users get it, away from the checkout.
pub fn packaged_chart() -> PathBuf {
    let folder = scratch("chart");
    let chart = repository("charts/arpscope");
    sh(&format!("cd {}; helm package {}; mv arpscope-*.tgz chart.tgz", folder.display(), chart.display()));
    folder.join("chart.tgz")
}

/// Where the CNI plugins are.
pub fn cni_folder() -> &'static str {
    if Path::new("/usr/lib/cni").exists() { "/usr/lib/cni" } else { "/opt/cni/bin" }
}

/// A node with a real kubelet, which is killed when this is dropped.
pub struct Kubelet {
    /// The Node's name.
    pub name: String,
    /// The machine that the kubelet runs on.
    pub host: Host,
    _process: Process,
}

impl Cluster {
    /// A cluster with all of Kubernetes's own controllers and its scheduler, ready for kubelets.
    pub fn full() -> Self {
        assert!(is_root(), "real kubelets need root");
        let cluster = Self::start().with_controllers("*");
        cluster.keep(Process::start("kube-scheduler --kubeconfig $KUBECONFIG --secure-port 0 --leader-elect=false"));
        cluster
    }

    /// Makes a machine a node, with arpscope's image loaded. `labels` is like `site=store-12`.
    pub fn join(&self, name: &str, host: &Host, labels: &str) -> Kubelet {
        self.join_with_images(name, host, labels, &[image()])
    }

    /// As [`Self::join`], with these image archives in place of arpscope's.
    pub fn join_with_images(&self, name: &str, host: &Host, labels: &str, images: &[PathBuf]) -> Kubelet {
        let address = self.connect(host);
        let folder = scratch(name);
        let at = folder.display();
        let pods = format!("198.19.{}.0/24", address.rsplit('.').next().unwrap_or_default());
        let write = |file: &str, text: String| fs::write(folder.join(file), text).expect("a node's configuration");
        let ipam = json!({"type": "host-local", "subnet": pods, "dataDir": folder.join("leases"), "routes": [{"dst": "0.0.0.0/0"}]});
        write(
            "pods.conflist",
            json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": ipam}]}).to_string(),
        );
        sh(&format!("mkdir {at}/cni; mv {at}/pods.conflist {at}/cni"));
        write(
            "containerd.toml",
            format!(
                "version = 2\nroot = '{at}/containerd'\n[plugins.'io.containerd.grpc.v1.cri']\nsandbox_image = '{PAUSE_IMAGE}'\n\
                 disable_apparmor = true\ndisable_hugetlb_controller = true\nrestrict_oom_score_adj = true\n\
                 cni = {{ bin_dir = '{}', conf_dir = '{at}/cni' }}\n[plugins.'io.containerd.internal.v1.opt']\npath = '{at}/opt'\n",
                cni_folder()
            ),
        );
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            // No authentication: nothing outside the lab can connect.
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            // The kubelet shares its machine, so it must neither manage the machine's resources nor act on their use.
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "evictionHard": {"memory.available": "0%"},
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": false,
            "failCgroupV1": false,
            "oomScoreAdj": 0,
            "featureGates": {"KubeletInUserNamespace": true},
            "makeIPTablesUtilChains": false,
            "volumePluginDir": folder.join("plugins"),
            "resolvConf": "",
            "nodeLeaseDurationSeconds": 8,
        });
        write("kubelet.json", kubelet.to_string());
        host.sh("nft 'add table ip pods; add chain ip pods out { type nat hook postrouting priority 100; }
                      add rule ip pods out ip saddr 198.19.0.0/16 ip daddr 198.18.0.0/24 udp dport 161 masquerade'");
        let boot = repository("tests/boot-node");
        let images: Vec<String> = images.iter().map(|image| image.display().to_string()).collect();
        let process = host.start(&format!(
            "{} {name} {at} {address} {} {} {}",
            boot.display(),
            cgroup(),
            *PAUSE_ARCHIVE,
            images.join(" ")
        ));
        self.wait(&format!("nodes/{name}"), |node| node.condition("Ready").starts_with("True"));
        self.sh(&format!("kubectl label node {name} {labels}"));
        Kubelet { name: name.to_owned(), host: host.clone(), _process: process }
    }

    /// Makes a volume that every node can mount, for a claim that names no class.
    pub fn add_volume(&self) {
        let folder = scratch("volume");
        // A host's folder keeps its owner, whatever the pod asks for.
        sh(&format!("chmod 777 {}", folder.display()));
        let spec =
            json!({"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": folder}});
        self.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "lab"}, "spec": spec}));
    }

    /// Installs or upgrades a chart as the README says to, with these values over the last ones.
    #[track_caller]
    pub fn helm(&self, chart: &Path, values: &serde_json::Value) {
        self.sh(&format!(
            "kubectl label --overwrite namespace {NAMESPACE} pod-security.kubernetes.io/enforce=privileged
             echo '{values}' | helm upgrade --install arpscope {} --namespace {NAMESPACE} --reset-then-reuse-values --values -",
            chart.display()
        ));
    }
}
