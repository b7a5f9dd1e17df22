//! Links the binary statically where the C library allows it.
//!
//! A shim or a hook lives for a fraction of a millisecond, most of which the dynamic loader would
//! take; and nothing can be preloaded into a static binary. `-C target-feature=+crt-static` cannot
//! be set from inside a package, so this points the names that rustc links by at the archives.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

/// The C compiler's own path to a file, if it has that file.
fn find(file: &str) -> Option<PathBuf> {
    let output = Command::new("cc").arg(format!("-print-file-name={file}")).output().ok()?;
    Some(PathBuf::from(String::from_utf8(output.stdout).ok()?.trim_end())).filter(|path| path.is_absolute())
}

fn main() -> io::Result<()> {
    let mut cargo = io::stdout();
    let mut tell = |line: &str| io::Write::write_all(&mut cargo, format!("cargo::{line}\n").as_bytes());
    tell("rerun-if-changed=build.rs")?;
    let target = env::var("TARGET").unwrap_or_default();
    let is_static_already = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    let is_native_glibc = !is_static_already && target.ends_with("-linux-gnu") && env::var("HOST") == Ok(target);
    let archives: Option<Vec<PathBuf>> =
        ["libc.a", "libm.a", "libgcc_eh.a", "libgcc.a"].into_iter().map(find).collect();
    let (true, Some(archives), Some(out)) = (is_native_glibc, archives, env::var_os("OUT_DIR")) else { return Ok(()) };
    let group = format!("GROUP({})", archives.iter().map(|path| format!("{path:?} ")).collect::<String>());
    for name in ["libc.so", "libm.so", "libgcc_s.so"] {
        fs::write(PathBuf::from(&out).join(name), &group)?;
    }
    [format!("-L{}", out.display()).as_str(), "-static", "-no-pie"]
        .iter()
        .try_for_each(|arg| tell(&format!("rustc-link-arg-bins={arg}")))
}
