//! Links the program at a fixed address.
//!
//! Otherwise the loader rewrites about a megabyte of pointers in each process, which no two can then share, and
//! every task has a process of this program as its supervisor. Libraries, heap and stack still move at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A static build starts with code that relocates it, and so must stay as the compiler links it.
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
