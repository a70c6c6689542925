//! The `bringup` binary. Everything but the choice of allocator is in the library.

/// Parsing JSON is mostly allocation, and this takes a tenth off a large run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    bringup::main()
}
