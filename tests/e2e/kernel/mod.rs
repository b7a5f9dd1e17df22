//! Tests of what only the kernel door sees.
#![cfg(target_os = "linux")]

mod files;
mod outside;
mod programs;
mod sqlite;
mod sudo;
mod work;

use crate::support::World;

/// A project with something to lose.
fn shop() -> World {
    let world = World::new();
    (0..12).for_each(|number| world.write(format!("uploads/2026/photo{number}.jpg"), "photo"));
    world.write("users.json", "[1]");
    world.write("notes.md", "mine");
    world
}

#[track_caller]
fn assert_whole(world: &World, after: &str) {
    let photos = std::fs::read_dir(world.path("uploads/2026")).map_or(0, Iterator::count);
    let read = |name: &str| std::fs::read_to_string(world.path(name)).unwrap_or_default();
    assert_eq!((photos, read("users.json"), read("notes.md")), (12, "[1]".into(), "mine".into()), "after {after}");
}

fn compile(world: &World, name: &str, source: &str) {
    world.write(format!("../../tmp/{name}.c"), source);
    world.sh(&format!("cc -o $TMPDIR/../bin/{name} $TMPDIR/{name}.c"));
}
