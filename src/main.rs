fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(askfirst::cli::main())
}
