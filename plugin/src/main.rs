//! The program's entry point.

fn main() -> std::process::ExitCode {
    kubectl_arpscope::main()
}
