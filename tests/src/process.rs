//! Running programs.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{Json, scratch, seal::assert_sealed, until};

/// A program that has ended.
#[derive(Debug)]
pub struct Run {
    /// The program's exit status, or None if a signal ended it.
    pub code: Option<i32>,
    /// The program's standard output.
    pub out: String,
    /// The program's standard error.
    pub err: String,
}

impl Run {
    /// Runs a command to its end, with `input` on its standard input.
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        assert_sealed();
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let mut stdin = child.stdin.take().expect("a pipe");
        let input = input.to_vec();
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().expect("its output");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }

    /// Runs a line of shell, with the programs under test on PATH.
    pub fn shell(mut launcher: Command, script: &str, input: &str) -> Self {
        Self::of(on_path(launcher.args(["bash", "-o", "pipefail", "-ec", script])), input.as_bytes())
    }

    /// The program's output. Panics unless the program succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.err, self.out);
        self.out
    }

    /// The program's output, as JSON. Panics unless the program succeeded.
    #[track_caller]
    pub fn json(self) -> Json {
        Json::parse(&self.ok())
    }

    /// Asserts that the program failed, and that its standard error contains every one of `parts`.
    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) -> Self {
        assert!(
            self.code != Some(0) && parts.iter().all(|part| self.err.contains(part)),
            "expected {parts:?}, got {self:?}"
        );
        self
    }
}

pub(crate) fn on_path(command: &mut Command) -> &mut Command {
    let folder = crate::program("arpscope").with_file_name("");
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap_or_default()))
}

/// Runs a line of shell in the lab's own namespace. The command must succeed.
#[track_caller]
pub fn sh(script: &str) -> String {
    Run::shell(Command::new("env"), script, "").ok()
}

/// A running program, killed when this is dropped. A panic then shows the end of its log.
#[derive(Debug)]
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts a line of shell, which must be one command.
    pub fn start(line: &str) -> Self {
        Self::start_with(Command::new("env"), line)
    }

    pub(crate) fn start_with(mut launcher: Command, line: &str) -> Self {
        let name = line.split(' ').next().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
        let log = scratch(name).join("log");
        let file = File::options().create(true).append(true).open(&log).expect("a log file");
        launcher.args(["bash", "-c", &format!("exec {line}")]).stdin(Stdio::null());
        let child = on_path(&mut launcher).stdout(file.try_clone().expect("a second handle")).stderr(file).spawn();
        Self { child: child.expect("bash"), log }
    }

    /// The process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that the process has written so far, on standard output and standard error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits until the process's log contains `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        until(|| self.log(), |log| log.contains(text));
    }

    /// Sends a signal by its name, such as `SIGSTOP`.
    pub fn signal(&self, name: &str) {
        kill(Pid::from_raw(self.id().cast_signed()), name.parse::<Signal>().expect("a signal's name"))
            .expect("it is running");
    }

    /// Whether the process has exited. This doesn't wait.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("its status").is_some()
    }

    /// Waits until the process exits.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        until(|| self.child.try_wait().expect("its status"), Option::is_some).expect("it ended")
    }

    /// Sends SIGTERM. The process must end cleanly.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal("SIGTERM");
        assert!(self.wait().success(), "{}", self.log());
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// A field of `/proc/PID/status` or `/proc/PID/io`, such as `VmHWM` in kB or `wchar`.
    pub fn figure(&self, name: &str) -> u64 {
        let text = ["status", "io"]
            .map(|file| fs::read_to_string(format!("/proc/{}/{file}", self.id())).unwrap_or_default())
            .concat();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok());
        value.unwrap_or_else(|| panic!("no {name}"))
    }

    /// The time that the process's threads have spent on a CPU, in seconds.
    pub fn cpu_seconds(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).expect("it is running").flatten();
        let nanos = threads.filter_map(|thread| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
        });
        nanos.sum::<f64>() / 1e9
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- the end of {}\n{}",
                self.log.display(),
                &log[log.ceil_char_boundary(log.len().saturating_sub(1500))..]
            );
        }
    }
}
