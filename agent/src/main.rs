fn main() -> std::process::ExitCode {
    arpscope::main()
}
