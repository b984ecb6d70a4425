fn main() -> std::process::ExitCode {
    kubectl_arpscope::main()
}
