//! Shell completion, for the program itself and through kubectl.

use clap_complete::Shell;

use crate::output::say;

/// Print a completion script for the command kubectl-arpscope
///
/// To complete `kubectl arpscope` too, link this program onto PATH as kubectl_complete-arpscope.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

/// Prints the completion script for a shell.
pub(crate) fn run(args: &Args, mut command: clap::Command) -> anyhow::Result<()> {
    let mut script = Vec::new();
    // For bash, the generator spells a name with a hyphen in two ways, and then never matches a subcommand.
    let name = if args.shell == Shell::Bash { "kubectl_arpscope" } else { "kubectl-arpscope" };
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    Ok(say(String::from_utf8_lossy(&script).replace("-o default kubectl_arpscope", "-o default kubectl-arpscope"))?)
}

/// Whether the program was started as `kubectl_complete-arpscope`, which is how kubectl asks for completions.
pub(crate) fn is_asked_by_kubectl() -> bool {
    let program = std::env::args_os().next().map(std::path::PathBuf::from);
    program.is_some_and(|path| path.file_stem().is_some_and(|name| name == "kubectl_complete-arpscope"))
}

/// Answers kubectl's request for completions. kubectl passes the words typed so far, and expects one candidate a line
/// and then a directive.
pub(crate) fn answer_kubectl(command: clap::Command) -> anyhow::Result<()> {
    const FALL_BACK_TO_FILES: &str = ":0";
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    candidates(command, &words).iter().map(String::as_str).chain([FALL_BACK_TO_FILES]).try_for_each(say)?;
    Ok(())
}

fn candidates(mut root: clap::Command, words: &[String]) -> Vec<String> {
    root.build();
    let (typed, before) = words.split_last().map_or(("", &[][..]), |(last, before)| (last.as_str(), before));
    let command = before.iter().fold(&root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let long = |arg: &clap::Arg| arg.get_long().map(|long| format!("--{long}"));
    let spelt = |arg: &clap::Arg, word: &String| {
        [long(arg), arg.get_short().map(|short| format!("-{short}"))].contains(&Some(word.clone()))
    };
    let pending = before
        .last()
        .and_then(|word| command.get_arguments().find(|arg| arg.get_action().takes_values() && spelt(arg, word)));
    let all: Vec<String> = match pending {
        Some(arg) => arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
        None if typed.starts_with('-') => command.get_arguments().filter_map(long).collect(),
        None => command.get_subcommands().map(|command| command.get_name().to_owned()).collect(),
    };
    all.into_iter().filter(|candidate| candidate.starts_with(typed)).collect()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn commands_flags_and_values_complete() {
        for (line, expected) in [
            ("d", &["devices", "doctor"][..]),
            ("devices --un", &["--unknown"]),
            ("map -o ", &["json", "yaml"]),
            ("netbox push --v", &["--vrf"]),
        ] {
            assert_eq!(
                candidates(crate::Args::command(), &line.split(' ').map(String::from).collect::<Vec<_>>()),
                expected
            );
        }
    }
}
