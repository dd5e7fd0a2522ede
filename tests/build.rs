//! MinGW's linker gives a program no build id by default, and stacks need one to be resolved.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-windows-gnu")) {
        println!("cargo::rustc-link-arg-tests=-Wl,--build-id");
    }
}
