# What scripts/windows and scripts/arm share. They set `target`, and then source this.

cd "$(dirname "$0")/.."
name=$(basename "$0")
build=$(realpath -m "${CARGO_TARGET_DIR:-target}/$name")
options=(--locked --target "$target" --target-dir "$build")
# Set if Rust has no standard library for the target, which is then built from this source.
library=
skipped=()

lacks() {
    echo "$name: $1 is missing: $2" >&2
    exit 2
}

if [[ ! -d $(rustc --print target-libdir --target "$target") ]]; then
    library=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    [[ -d $library ]] || lacks "Rust for $target" "rustup target add $target, or rustup component add rust-src"
    export RUSTC_BOOTSTRAP=1
    options+=(-Zbuild-std --config profile.dev.package.std.opt-level=1)
fi

# Runs `cargo test` with the script's arguments, or with none, all that is meant to pass there.
run_tests() {
    if (($#)); then
        cargo test "${options[@]}" "$@"
        return
    fi
    cargo test "${options[@]}" --no-fail-fast --tests --no-default-features \
        -p framewise -p framewise-trace -p framewise-demo -p framewise-tests \
        --features framewise/futures,framewise/crashes,framewise-trace/cli -- "${skipped[@]}"

    echo "== A trace recorded there, read here"
    local trace=$build/demo.fwtrace
    (cd "$build" && "$runner" "$target/debug/framewise-demo${suffix:-}" --frames 30 --out demo.fwtrace)
    cargo run --locked --quiet -p framewise-trace -- summary "$trace"
    echo "== [${SECONDS}s] passed"
}
