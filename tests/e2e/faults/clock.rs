//! Sessions whose clock disagrees with the times of the files from the start.

use super::levers::Clock;
use crate::support::{DOORS, Running, World};

#[test]
fn a_file_from_the_future_is_not_the_sessions_own() {
    // A supervisor keeps out of reach of all but a tracer with the namespace's rights.
    super::levers::with_own_mounts(|| {
        for (&door, seconds) in DOORS.iter().flat_map(|door| [-3_600, -400_000_000, 400_000_000].map(|off| (door, off)))
        {
            let world = World::new();
            let names = ["users.json", "orders.json", "empty.json"];
            names.iter().for_each(|name| world.write(name, name));
            let clock = Clock::new(&world);
            clock.set_off_by(seconds);
            let mut session = world.session(door, "0s");
            session.args(["bash", "-c", "cp empty.json users.json; rm orders.json"]);
            let done = Running::start(&mut clock.around(&world, &session)).finish();
            assert_eq!(done.stderr.matches("askfirst: held").count(), 2, "{door:?}, {seconds} s: {}", done.stderr);
            assert_eq!(names.map(|name| world.read(name)), names);
        }
    });
}
