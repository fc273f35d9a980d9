fn main() -> std::process::ExitCode {
    kubectl_lifecycle::main()
}
