//! Facts about other processes, from the kernel.

use std::ffi::OsString;
use std::io;

pub use nix::unistd::Pid;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    /// The kernel's short name for it.
    pub name: String,
    /// With the pid, tells it from a later process with the same number.
    pub started: u64,
    /// It has exited, and only waits for its parent to notice.
    pub exited: bool,
}

impl Process {
    pub fn is_alive(&self) -> bool {
        Self::of(self.pid).is_ok_and(|now| now.started == self.started && !now.exited)
    }

    /// The process and those above it, nearest first. An error means that the chain is not known.
    pub fn lineage(pid: Pid) -> io::Result<Vec<Self>> {
        let mut chain = vec![Self::of(pid)?];
        while let Some(parent) = chain.last().map(|last| last.parent).filter(|parent| parent.as_raw() > 0) {
            match Self::of(parent) {
                Ok(process) => chain.push(process),
                // A parent that has just exited has handed its children on.
                Err(_) if Self::of(chain[chain.len() - 1].pid)?.parent != parent => return Self::lineage(pid),
                // Hidden, so another user's: no session of ours lies above it.
                Err(_) => break,
            }
        }
        Ok(chain)
    }

    #[cfg(target_os = "linux")]
    pub fn of(pid: Pid) -> io::Result<Self> {
        // One read is enough, and this is on the path of every hook call.
        let mut stat = [0; 1024];
        let length = io::Read::read(&mut std::fs::File::open(format!("/proc/{pid}/stat"))?, &mut stat)?;
        let stat = String::from_utf8_lossy(&stat[..length]);
        let parsed = || {
            let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
            let fields: Vec<&str> = rest.split(' ').collect();
            Some(Self {
                pid,
                parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
                name: name.to_owned(),
                started: fields.get(19)?.parse().ok()?,
                exited: matches!(fields[0], "Z" | "X"),
            })
        };
        parsed().ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}

/// Now, on the clock of `Process::started`.
pub fn now() -> u64 {
    #[cfg(target_os = "linux")]
    let (clock, per_second) = (nix::time::ClockId::CLOCK_BOOTTIME, 100);
    #[cfg(not(target_os = "linux"))]
    let (clock, per_second) = (nix::time::ClockId::CLOCK_REALTIME, 1_000_000);
    clock.now().map_or(0, |now| (std::time::Duration::from(now).as_micros() * per_second / 1_000_000) as u64)
}

/// A process's arguments, its name first.
#[cfg(target_os = "linux")]
pub fn arguments(pid: Pid) -> io::Result<Vec<OsString>> {
    use std::os::unix::ffi::OsStringExt;
    let line = std::fs::read(format!("/proc/{pid}/cmdline"))?;
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|byte| *byte == 0);
    Ok(words.map(|word| OsString::from_vec(word.to_vec())).collect())
}

#[cfg(target_os = "macos")]
impl Process {
    pub fn of(pid: Pid) -> io::Result<Self> {
        // SAFETY: both are plain data, for which all zeros are valid.
        let (mut short, mut full): (libc::proc_bsdshortinfo, libc::proc_bsdinfo) = unsafe { std::mem::zeroed() };
        let ask = |flavor: i32, into: *mut libc::c_void, size: usize| {
            // SAFETY: `into` has room for `size` bytes.
            unsafe { libc::proc_pidinfo(pid.as_raw(), flavor, 0, into, size as i32) == size as i32 }
        };
        if !ask(libc::PROC_PIDT_SHORTBSDINFO, (&raw mut short).cast(), size_of_val(&short)) {
            return Err(io::Error::last_os_error());
        }
        // Refused for another user's process, such as `login`, whose start time does not matter.
        ask(libc::PROC_PIDTBSDINFO, (&raw mut full).cast(), size_of_val(&full));
        let name: Vec<u8> = short.pbsi_comm.iter().map(|byte| *byte as u8).take_while(|byte| *byte != 0).collect();
        Ok(Self {
            pid,
            parent: Pid::from_raw(short.pbsi_ppid as i32),
            name: String::from_utf8_lossy(&name).into_owned(),
            started: full.pbi_start_tvsec * 1_000_000 + full.pbi_start_tvusec,
            exited: short.pbsi_status == libc::SZOMB,
        })
    }
}

/// A process's arguments, its name first.
#[cfg(target_os = "macos")]
pub fn arguments(pid: Pid) -> io::Result<Vec<OsString>> {
    use std::os::unix::ffi::OsStringExt;
    let (mut name, mut bytes) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw()], vec![0u8; 1 << 20]);
    let mut length = bytes.len();
    // SAFETY: `bytes` has room for `length` bytes, and nothing is set.
    let result =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0) };
    nix::errno::Errno::result(result)?;
    // The count, the program's path, padding, and then the arguments.
    let (count, rest) = bytes[..length].split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
    let words = rest.split(|byte| *byte == 0).skip(1).skip_while(|word| word.is_empty());
    Ok(words.take(u32::from_ne_bytes(*count) as usize).map(|word| OsString::from_vec(word.to_vec())).collect())
}
