//! The shim door, and input through both doors.

mod alone;
mod interactive;
mod lookup;
mod piped;
mod shells;

use crate::support::World;

/// A world with `users.csv`, which no command may remove without a yes.
fn world() -> World {
    let world = World::new();
    world.write("users.csv", "id\n1\n");
    world
}

/// The same, with the shop's tables in `app.db`.
fn world_with_sqlite() -> World {
    let world = world();
    world.write("seed.sql", crate::sql::servers::shop());
    world.sh("sqlite3 app.db < seed.sql");
    world
}

fn users_in_sqlite(world: &World) -> String {
    world.sh("sqlite3 app.db 'SELECT count(*) FROM users'").trim().to_owned()
}

fn id_of_request(world: &World) -> String {
    world.request()["id"].as_str().unwrap().to_owned()
}

fn questions(world: &World) -> usize {
    world.log().iter().filter(|entry| entry["event"] == "held").count()
}

fn put_first_on_path(world: &mut World, folder: &str) {
    let path = format!("{}:{}", world.path(folder).display(), world.env["PATH"].display());
    world.set("PATH", path);
}

/// Kills the supervisor of the world's one session, after which the session's folder is named.
fn kill_supervisor(world: &World) {
    let name = world.sh("ls \"$XDG_RUNTIME_DIR/askfirst\"");
    let pid = nix::unistd::Pid::from_raw(name.split('-').next().unwrap().parse().unwrap());
    nix::sys::signal::kill(pid, nix::sys::signal::SIGKILL).unwrap();
}
