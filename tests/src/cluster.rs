//! A real API server on a real etcd.

use std::{
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicU8, Ordering},
    },
};

use serde_json::{Value, json};

use crate::{Host, Json, Process, Run, host::get, repository, sh, try_metric, until};

/// Where arpscope is installed, and where a namespaced object is looked for.
pub const NAMESPACE: &str = "arpscope";
/// An unauthenticated way in, for reads that would cost a kubectl each.
pub(crate) const PROXY: &str = "127.0.0.1:8001";

const ETCD: &str = "etcd --data-dir /run/lab/etcd --quota-backend-bytes 8000000000";
/// As on OpenShift, setting an object's owner takes the right to delete it.
const API_SERVER_FLAGS: &str = "--enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --client-ca-file /run/lab/clients.crt --etcd-servers http://127.0.0.1:2379 --advertise-address 192.0.2.1 \
    --service-cluster-ip-range 198.51.100.0/24 --cert-dir /run/lab/certificates --token-auth-file /run/lab/tokens \
    --authorization-mode RBAC --kubelet-preferred-address-types InternalIP --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file /run/lab/accounts.key --service-account-signing-key-file /run/lab/accounts.key";

/// The last byte of the next machine's address on the link to the API servers.
static NEXT_ADDRESS: AtomicU8 = AtomicU8::new(10);

/// Where one of a lab's API servers is.
#[derive(Clone, Copy)]
struct Endpoint {
    port: u16,
    /// The address of its `kubectl proxy`.
    proxy: &'static str,
    kubeconfig: &'static str,
    etcd_prefix: &'static str,
}

/// The first listens on the address and port of the `kubernetes` Service, so pods reach it with no kube-proxy.
const FIRST: Endpoint =
    Endpoint { port: 443, proxy: PROXY, kubeconfig: "/run/lab/kubeconfig", etcd_prefix: "/registry" };
const SECOND: Endpoint =
    Endpoint { port: 6443, proxy: "127.0.0.1:8003", kubeconfig: "/run/lab/second-kubeconfig", etcd_prefix: "/second" };

impl Endpoint {
    fn server(self) -> Value {
        let port = if self.port == 443 { String::new() } else { format!(":{}", self.port) };
        json!({"server": format!("https://192.0.2.1{port}"), "certificate-authority": "/run/lab/certificates/apiserver.crt"})
    }
}

/// A control plane, whose processes are killed when this is dropped.
pub struct Cluster {
    /// The API server, then etcd if this cluster started it, then whatever was added.
    processes: Mutex<Vec<Process>>,
    /// The API server's command line.
    api_server: String,
    endpoint: Endpoint,
}

impl Cluster {
    /// Starts etcd and the API server of the lab's first cluster, which `$KUBECONFIG` names.
    pub fn start() -> Self {
        Self::start_first("kube-apiserver")
    }

    /// As [`Self::start`], with the oldest release of Kubernetes that the chart supports.
    pub fn start_oldest() -> Self {
        Self::start_first("oldest-kube-apiserver")
    }

    /// Starts a second cluster beside this one. It has an API server of its own, and its own part of the same etcd.
    pub fn start_second(&self) -> Self {
        Self::serve("kube-apiserver", SECOND, None)
    }

    fn start_first(program: &str) -> Self {
        // A bridge with no MAC of its own takes its lowest port's, which would cut off the nodes that joined earlier.
        sh("ip link add name uplinks address 02:00:00:00:00:01 up type bridge
            ip address add 192.0.2.1/24 dev uplinks
            ip address add 198.51.100.1/32 dev lo
            cd /run/lab
            openssl genrsa -out accounts.key 2048
            openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=clients -keyout clients.key -out clients.crt
            openssl rand -hex 16 | sed 's/$/,admin,admin,system:masters/' >tokens");
        Self::serve(program, FIRST, Some(Process::start(ETCD)))
    }

    fn serve(program: &str, endpoint: Endpoint, etcd: Option<Process>) -> Self {
        let Endpoint { port, proxy, kubeconfig, etcd_prefix } = endpoint;
        let token = sh("cut -d, -f1 /run/lab/tokens");
        write_kubeconfig(kubeconfig, &endpoint.server(), &json!({"token": token.trim()}));
        let api_server = format!("{program} {API_SERVER_FLAGS} --secure-port {port} --etcd-prefix {etcd_prefix}");
        let processes = [Process::start(&api_server)].into_iter().chain(etcd).collect();
        let cluster = Self { processes: Mutex::new(processes), api_server, endpoint };
        until(|| cluster.run("kubectl get --raw /readyz"), |run| run.code == Some(0));
        let proxy_port = proxy.rsplit(':').next().unwrap_or_default();
        cluster.keep(Process::start(&cluster.command(&format!("kubectl proxy --accept-hosts . --port {proxy_port}"))));
        cluster.sh(&format!("kubectl create namespace {NAMESPACE}"));
        cluster.wait_until_ready();
        cluster
    }

    /// The path of the cluster's kubeconfig.
    pub fn kubeconfig(&self) -> &'static str {
        self.endpoint.kubeconfig
    }

    /// One command, as a line that runs it against this cluster.
    pub fn command(&self, command: &str) -> String {
        format!("env KUBECONFIG={} {command}", self.kubeconfig())
    }

    fn launcher(&self) -> Command {
        let mut command = Command::new("env");
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    fn fetch(&self, path: &str) -> (u16, String) {
        get(&format!("{}/{path}", self.endpoint.proxy))
    }

    /// Adds the CRDs, as the chart would.
    pub fn with_crds(self) -> Self {
        let crds = repository("charts/arpscope/crds");
        self.sh(&format!(
            "kubectl apply --server-side -f {}; kubectl wait --for condition=Established crd --all",
            crds.display()
        ));
        self
    }

    /// Adds these of Kubernetes's own controllers, or with `*` all of them.
    pub fn with_controllers(self, controllers: &str) -> Self {
        self.keep(Process::start(&format!(
            "kube-controller-manager --kubeconfig $KUBECONFIG --secure-port 0 --leader-elect=false --controllers '{controllers}' \
             --node-monitor-period 1s --node-monitor-grace-period 15s --kube-api-qps 200 --kube-api-burst 400 \
             --service-account-private-key-file /run/lab/accounts.key --root-ca-file /run/lab/certificates/apiserver.crt"
        )));
        self
    }

    /// Keeps a process running for as long as the cluster.
    pub fn keep(&self, process: Process) {
        self.processes.lock().expect("the processes").push(process);
    }

    fn wait_until_ready(&self) {
        until(|| self.fetch("readyz"), |(status, _)| *status == 200);
    }

    /// Kills the API server, or etcd, and starts it again.
    pub fn crash(&self, etcd: bool) {
        let mut processes = self.processes.lock().expect("the processes");
        let (index, line) = if etcd { (1, ETCD) } else { (0, self.api_server.as_str()) };
        processes[index].kill();
        processes[index] = Process::start(line);
        self.wait_until_ready();
    }

    /// The CPU time of etcd and the API server together, in seconds.
    pub fn cpu_seconds(&self) -> f64 {
        self.processes.lock().expect("the processes")[..2].iter().map(Process::cpu_seconds).sum()
    }

    /// Connects a machine to the API server, and gives its address on that link.
    pub fn connect(&self, host: &Host) -> String {
        let name = &host.name;
        let n = NEXT_ADDRESS.fetch_add(1, Ordering::Relaxed);
        sh(&format!(
            "ip link add name {name}-up master uplinks up type veth peer name uplink netns {name}
             ip -n {name} address add 192.0.2.{n}/24 dev uplink
             ip -n {name} link set uplink up
             ip -n {name} route add 198.51.100.0/24 via 192.0.2.1
             ip route add 198.19.{n}.0/24 via 192.0.2.{n}"
        ));
        format!("192.0.2.{n}")
    }

    /// Writes `/run/lab/kubeconfig-NAME`, which signs in as this user, and gives that path.
    pub fn write_kubeconfig(&self, name: &str, user: &Value) -> String {
        let path = format!("/run/lab/kubeconfig-{name}");
        write_kubeconfig(&path, &self.endpoint.server(), user);
        path
    }

    /// Makes a Node with no kubelet behind it.
    pub fn add_node(&self, name: &str, labels: &Value) {
        self.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}));
    }

    /// Sets the Ready condition of a Node with no kubelet, as the node controller would.
    pub fn set_reachable(&self, node: &str, reachable: bool) {
        let status = if reachable { "True" } else { "Unknown" };
        let now = sh("date -u +%FT%TZ");
        let patch =
            json!({"status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": now.trim()}]}});
        self.sh(&format!("kubectl patch node {node} --subresource status -p '{patch}'"));
    }

    /// Runs a line of shell, with kubectl and the programs under test on PATH.
    pub fn run(&self, script: &str) -> Run {
        Run::shell(self.launcher(), script, "")
    }

    /// As [`Self::run`], but the command must succeed. Returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).ok()
    }

    /// Runs `kubectl apply` on a manifest, which may be refused.
    pub fn try_apply(&self, manifest: &Value) -> Run {
        Run::shell(self.launcher(), "kubectl apply -f -", &manifest.to_string())
    }

    /// As [`Self::try_apply`], but the manifest must be accepted.
    #[track_caller]
    pub fn apply(&self, manifest: &Value) {
        self.try_apply(manifest).ok();
    }

    /// Merge-patches an object such as `sites/store-12`.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: &Value) {
        self.sh(&format!("kubectl patch {object} --type merge -p '{patch}'"));
    }

    /// An object such as `cnc/edge-1`, or a list such as `pods?labelSelector=app`.
    pub fn get(&self, object: &str) -> Json {
        let resource = object.split(['/', '?']).next().unwrap_or_default();
        let path = match resource {
            "cnc" => format!("apis/edge.arpscope.dev/v1alpha1/{}", object.replacen("cnc", "customnodeconfigs", 1)),
            "sites" | "edgeclusters" => format!("apis/edge.arpscope.dev/v1alpha1/{object}"),
            "nodes" | "events" => format!("api/v1/{object}"),
            "devices" | "arpscans" | "switches" => {
                format!("apis/edge.arpscope.dev/v1alpha1/namespaces/{NAMESPACE}/{object}")
            }
            "deployments" | "daemonsets" | "statefulsets" => format!("apis/apps/v1/namespaces/{NAMESPACE}/{object}"),
            "jobs" => format!("apis/batch/v1/namespaces/{NAMESPACE}/{object}"),
            "endpointslices" => format!("apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/{object}"),
            "leases" => format!("apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/{object}"),
            _ => format!("api/v1/namespaces/{NAMESPACE}/{object}"),
        };
        Json::parse(&self.fetch(&path).1)
    }

    /// Waits until an object is `good`, and gives it.
    #[track_caller]
    pub fn wait(&self, object: &str, good: impl FnMut(&Json) -> bool) -> Json {
        until(|| self.get(object), good)
    }

    /// Waits until the value at a path in an object is this one.
    #[track_caller]
    pub fn wait_for(&self, object: &str, path: &str, value: impl Into<Value>) -> Json {
        let value = value.into();
        self.wait(object, |object| *object.at(path) == value)
    }

    /// Waits until the API server has no such object.
    #[track_caller]
    pub fn wait_until_gone(&self, object: &str) {
        self.wait_for(object, "reason", "NotFound");
    }

    /// The Events about objects of this name.
    pub fn events(&self, name: &str) -> Vec<Json> {
        self.get(&format!("events?fieldSelector=involvedObject.name%3D{name}")).list("items")
    }

    /// Waits for an Event with this reason about an object of this name, and gives it.
    #[track_caller]
    pub fn wait_for_event(&self, name: &str, reason: &str) -> Json {
        let find = |events: &Vec<Json>| events.iter().find(|event| event.text("reason") == reason).cloned();
        find(&until(|| self.events(name), |events| find(events).is_some())).expect("it was just seen")
    }

    /// The API server's own count of requests with these verbs, for whatever arpscope writes but its Lease.
    pub fn requests(&self, verbs: &[&str]) -> f64 {
        let kinds = "customnodeconfigs sites devices arpscans events deployments jobs configmaps services \
                     endpointslices serviceaccounts roles rolebindings";
        self.requests_for(verbs, &kinds.split(' ').collect::<Vec<_>>())
    }

    /// The API server's own count of requests with these verbs, for these resources.
    ///
    /// Panics if the API server's metrics can't be read.
    #[track_caller]
    pub fn requests_for(&self, verbs: &[&str], kinds: &[&str]) -> f64 {
        const TOTAL: &str = "apiserver_request_total";
        let (status, scrape) = self.fetch("metrics");
        assert_eq!(status, 200, "cannot scrape the API server: {scrape}");
        assert!(try_metric(&scrape, TOTAL, &[]).is_some(), "the API server's metrics have no {TOTAL}");
        // A series appears with its first request, so a missing one means that there was none.
        let count = |verb: &str, kind: &str| {
            try_metric(&scrape, TOTAL, &[&format!("verb=\"{verb}\""), &format!(",resource=\"{kind}\"")]).unwrap_or(0.0)
        };
        verbs.iter().flat_map(|verb| kinds.iter().map(|kind| count(verb, kind))).sum()
    }

    /// As [`Self::requests`], for every verb that changes something.
    pub fn writes(&self) -> f64 {
        self.requests(&["POST", "PUT", "PATCH", "APPLY", "DELETE"])
    }
}

pub(crate) fn write_kubeconfig(path: &str, server: &Value, user: &Value) {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": server}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": NAMESPACE}}],
    });
    std::fs::write(path, config.to_string()).expect("a kubeconfig");
    sh(&format!("chmod 600 {path}"));
}
