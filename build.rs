//! Cargo does not see into `include_dir!`, so it is told which folders are embedded.

fn main() {
    println!("cargo::rerun-if-changed=inventories");
    println!("cargo::rerun-if-changed=playbooks");
    println!("cargo::rerun-if-changed=images");
    println!("cargo::rerun-if-changed=bmc-mocks");
}
