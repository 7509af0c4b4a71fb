fn main() -> std::process::ExitCode {
    mind_elixir_mcp::cli::main()
}
