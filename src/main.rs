fn main() -> std::process::ExitCode {
    bringup::main()
}
