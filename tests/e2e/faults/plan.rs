//! What a trial does, drawn from a seed.

use super::deed::{DEEDS, Deed};
use crate::support::Door;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The dry-run is being made.
    Previewed,
    /// The question is open.
    Held,
    /// A yes has been given, and the dry-run is being made again.
    Answered,
    /// The undo entry is begun, and not committed.
    Saving,
    /// The command is at work.
    Released,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillSupervisor,
    StopSupervisor,
    /// The `askfirst run` that the shell started.
    KillFront,
    KillConsole,
    StopConsole,
    KillCommand,
    StopCommand,
    FillDisk,
    ReadOnlyState,
    RemoveSockets,
    ChangeClock,
    TakeDatabase,
}

use Fault::*;

pub const STAGES: [Stage; 5] = [Stage::Previewed, Stage::Held, Stage::Answered, Stage::Saving, Stage::Released];
pub const FAULTS: [Fault; 12] = [
    KillSupervisor,
    StopSupervisor,
    KillFront,
    KillConsole,
    StopConsole,
    KillCommand,
    StopCommand,
    FillDisk,
    ReadOnlyState,
    RemoveSockets,
    ChangeClock,
    TakeDatabase,
];

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub stage: Stage,
    pub fault: Fault,
    pub door: Door,
    pub deed: Deed,
    /// The answer to the first question. Any later one gets a no.
    pub says_yes: bool,
    /// For the fault's details.
    pub seed: u64,
}

impl Plan {
    /// Any 12 trials in a row have every fault and stage, 60 every pair of them, and 120 each pair at both doors.
    pub fn new(seed: u64, trial: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed << 32 | trial as u64);
        let turn = trial + (seed % 120) as usize;
        let (stage, fault) = (STAGES[turn % STAGES.len()], FAULTS[turn % FAULTS.len()]);
        let door = [Door::Kernel, Door::Shims][(turn / 60 + turn % 60 / 4) % 2];
        let fits = |deed: &Deed| match deed {
            Deed::Update => true,
            _ if fault == TakeDatabase => false,
            Deed::FileCall => door == Door::Kernel,
            Deed::Post => stage != Stage::Saving,
            _ => true,
        };
        let deed = random.choice(DEEDS.into_iter().filter(fits).collect::<Vec<_>>()).unwrap();
        Self { stage, fault, door, deed, says_yes: stage > Stage::Held || random.u8(..3) > 0, seed: random.u64(..) }
    }
}

impl Fault {
    /// Whether a yes must be carried out all the same.
    pub fn is_survived(self) -> bool {
        matches!(self, StopSupervisor | KillConsole | StopConsole | ChangeClock)
    }
}
