//! New network, mount and PID namespaces. No packet can leave them, and nothing in them outlives the program.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use signal_hook::consts::{SIGINT, SIGTERM};

/// Holds the name of the cgroup that the lab's nodes live under.
const INSIDE: &str = "ARPSCOPE_LAB";
const WAS_ROOT: &str = "ARPSCOPE_LAB_ROOT";

static SEALED: AtomicBool = AtomicBool::new(false);

/// Whether this process was started by [`run_sealed`].
pub fn is_sealed() -> bool {
    std::env::var_os(INSIDE).is_some()
}

/// Whether the lab has the machine's real root, which kubelets need.
pub fn is_root() -> bool {
    std::env::var(WAS_ROOT).is_ok_and(|value| value == "true")
}

pub(crate) fn cgroup() -> String {
    std::env::var(INSIDE).expect("call seal() first")
}

/// Runs this program again inside fresh namespaces, with these variables, and gives its exit status.
pub fn run_sealed(variables: &[(&str, &str)]) -> i32 {
    run_sealed_with(Command::new("unshare"), variables)
}

/// As [`run_sealed`], with all output going to a file. Several may run at once.
pub fn run_sealed_into(log: &File, variables: &[(&str, &str)]) -> i32 {
    let handle = || log.try_clone().expect("another handle of the log");
    let mut unshare = Command::new("unshare");
    unshare.stdout(handle()).stderr(handle());
    run_sealed_with(unshare, variables)
}

fn run_sealed_with(mut command: Command, variables: &[(&str, &str)]) -> i32 {
    // Ctrl-C ends the child. This process stays to clean up.
    let interrupted = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGINT, interrupted.clone()).expect("a signal handler");
    let cgroup = format!("arpscope-lab-{}-{}", std::process::id(), serial());
    let root = nix::unistd::geteuid().is_root();
    if !root {
        command.arg("--map-root-user");
    }
    command.args(["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command.arg(std::env::current_exe().expect("this program's path")).args(std::env::args_os().skip(1));
    command.env(INSIDE, &cgroup).env(WAS_ROOT, root.to_string()).envs(variables.iter().copied());
    // Nothing in the lab may read or write the user's own kubectl and Helm files.
    command.env("KUBECONFIG", "/run/lab/kubeconfig").env("KUBECACHEDIR", "/run/lab/cache");
    command.envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"].map(|name| (name, "/run/lab/helm")));
    for name in [
        "KUBERNETES_SERVICE_HOST",
        "ARPSCOPE_RATE",
        "ARPSCOPE_EXCLUDE",
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "http_proxy",
        "https_proxy",
    ] {
        command.env_remove(name);
    }
    let status = command.status().expect("cannot run unshare, from util-linux");
    remove_cgroups(Path::new("/sys/fs/cgroup"), &cgroup, false);
    if interrupted.load(Ordering::Relaxed) {
        std::process::exit(130);
    }
    status.code().unwrap_or(1)
}

fn remove_cgroups(folder: &Path, name: &str, ours: bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_cgroups(&entry.path(), name, ours || entry.file_name() == name);
        }
    }
    if ours {
        // The cgroup's last processes may still be exiting.
        crate::eventually(|| fs::remove_dir(folder).is_ok());
    }
}

/// Returns only inside closed namespaces. Outside, it runs this program in them and exits with its status.
pub fn seal() {
    if !is_sealed() {
        std::process::exit(run_sealed(&[]));
    }
    let routes = fs::read_to_string("/proc/net/route").expect("the routing table");
    let links = fs::read_to_string("/proc/net/dev").expect("the list of links");
    let has_a_way_out = routes.lines().count() > 1
        || links.lines().any(|line| line.trim_start().starts_with(['e', 'w']) && !line.contains("erspan"));
    assert!(std::process::id() == 1 && !has_a_way_out, "refusing to run: this is not a fresh namespace");
    // PID 1 ignores a signal that it has no handler for. When it ends, so does everything else in here.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 130, Arc::new(AtomicBool::new(true)))
            .expect("a signal handler");
    }
    SEALED.store(true, Ordering::Relaxed);
    let script = "mount -t tmpfs -o size=75% lab /run && mkdir /run/lab /run/netns && ip link set lo up \
        && mount -t tmpfs lab /dev/shm";
    assert!(Command::new("sh").args(["-c", script]).status().expect("a shell").success(), "cannot set up /run");
}

pub(crate) fn assert_sealed() {
    assert!(SEALED.load(Ordering::Relaxed), "call seal() first");
}

/// A number that no other caller gets.
pub(crate) fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A new folder, in memory, that goes with the lab.
pub fn scratch(name: &str) -> PathBuf {
    assert_sealed();
    let folder = PathBuf::from(format!("/run/lab/{name}-{}", serial()));
    fs::create_dir(&folder).expect("a scratch folder");
    folder
}
