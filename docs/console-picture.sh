#!/bin/sh
# Redraws console.svg from the real console, with three scripted agents that really are held.
set -eu
cd "$(dirname "$0")/.."
cargo test --test e2e console::picture
cp "${CARGO_TARGET_DIR:-target}/tmp/console.svg" docs/console.svg
