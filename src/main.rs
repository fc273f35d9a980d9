fn main() -> std::process::ExitCode {
    kubectl_lifecycle::cli::main()
}
