//! Gives the main thread on Windows the 8 MiB of stack that it has on Linux and macOS, and not the default 1 MiB.

fn main() {
    const STACK_BYTES: u32 = 8 << 20;
    let [os, environment] =
        ["OS", "ENV"].map(|key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default());
    match (os.as_str(), environment.as_str()) {
        ("windows", "msvc") => println!("cargo::rustc-link-arg-bins=/STACK:{STACK_BYTES}"),
        ("windows", _) => println!("cargo::rustc-link-arg-bins=-Wl,--stack,{STACK_BYTES}"),
        _ => {}
    }
    println!("cargo::rerun-if-changed=build.rs");
}
