//! The floor: the kernel door's filter, with a supervisor that lets every call go on unread.

use anyhow::Result;

#[cfg(target_os = "linux")]
pub fn run(command: &[String]) -> Result<()> {
    use askfirst::sys::linux::{filter::Filter, listener::Listener};
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let mut child = std::process::Command::new(&command[0]);
    Filter::new()?.install_in(child.args(&command[1..]), theirs, false);
    std::thread::spawn(move || {
        let listener = Listener::new(askfirst::sys::socket::receive_with(&ours, &mut [0]).ok()?.1.pop()?);
        while let Some(call) = listener.receive() {
            listener.answer(call.id, Ok(()));
        }
        Some(())
    });
    anyhow::ensure!(child.status()?.success(), "the command failed");
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn run(_command: &[String]) -> Result<()> {
    anyhow::bail!("the kernel door needs Linux")
}
