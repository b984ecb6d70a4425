fn main() -> std::process::ExitCode {
    arpscope_controller::main()
}
