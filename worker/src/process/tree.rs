//! Making sure that a task's processes end with it.
//!
//! A task's first process leads a session and, on Linux, adopts its orphaned descendants. So while it lives,
//! all that it started is found below it, even after a `setsid` or a double fork.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

const WATCHDOG: &str = include_str!("watchdog.sh");
const NONE_IS_STARTING: &str = "?\n";

/// Makes the process that `command` starts fit to be the root of a [`Tree`].
#[expect(unsafe_code, reason = "these attributes can only be set between fork and exec")]
pub fn lead_a_tree(command: &mut Command) {
    let prepare = || {
        rustix::process::setsid()?;
        // Sandboxes may refuse this; the process group still covers all but daemons.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Ok(())
    };
    // SAFETY: the closure makes system calls only, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

/// Has the process tell the watchdog of itself. Until then it holds the pipe open, so Stepwell
/// cannot die at a moment that would leave it unknown.
#[expect(unsafe_code, reason = "it has to happen between fork and exec")]
fn announce(command: &mut Command, watchdog: OwnedFd) {
    let tell = move || {
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "? {}", rustix::process::getpid().as_raw_pid())?;
        rustix::io::write(&watchdog, &line.get_ref()[..line.position() as usize])?;
        Ok(())
    };
    // SAFETY: the closure formats on the stack and makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(tell) };
}

/// One small shell process, started on first use, that kills the trees if Stepwell itself is killed.
#[derive(Clone, Default)]
pub struct Watchdog(Arc<Mutex<Watch>>);

#[derive(Default)]
struct Watch {
    process: Option<Child>,
    roots: Vec<Pid>,
}

impl Watchdog {
    pub fn start(
        &self,
        command: &mut tokio::process::Command,
    ) -> io::Result<(tokio::process::Child, Tree)> {
        let mut watch = self.0.lock();
        watch.send(NONE_IS_STARTING).or_else(|_| watch.restart())?;
        announce(command.as_std_mut(), watch.pipe()?.as_fd().try_clone_to_owned()?);
        let child = command.spawn().inspect_err(|_| _ = watch.send(NONE_IS_STARTING))?;
        self.add(watch, child.id().unwrap_or_default()).map(|tree| (child, tree))
    }

    /// For a process that another has started.
    pub fn guard(&self, root: u32) -> io::Result<Tree> {
        self.add(self.0.lock(), root)
    }

    fn add(&self, mut watch: MutexGuard<Watch>, root: u32) -> io::Result<Tree> {
        let root = i32::try_from(root).ok().filter(|root| *root > 1).and_then(Pid::from_raw);
        let root = root.ok_or(io::ErrorKind::InvalidData)?;
        watch.roots.push(root);
        let told = watch.tell('+', root).or_else(|_| watch.restart());
        drop(watch);
        let tree = Tree { root, watchdog: self.clone(), spared: false };
        told.map(|()| tree)
    }

    fn forget(&self, root: Pid) {
        let mut watch = self.0.lock();
        watch.roots.retain(|watched| *watched != root);
        // A dead watchdog is replaced when the next task starts.
        let _ = watch.tell('-', root);
    }
}

impl Watch {
    fn tell(&self, change: char, root: Pid) -> io::Result<()> {
        self.send(&format!("{change} {}\n", root.as_raw_pid()))
    }

    fn send(&self, line: &str) -> io::Result<()> {
        self.pipe()?.write_all(line.as_bytes())
    }

    fn pipe(&self) -> io::Result<&ChildStdin> {
        let pipe = self.process.as_ref().and_then(|process| process.stdin.as_ref());
        Ok(pipe.ok_or(io::ErrorKind::BrokenPipe)?)
    }

    fn restart(&mut self) -> io::Result<()> {
        self.stop();
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", "eval \"$SCRIPT\"", "stepwell-watchdog"])
            .env_clear()
            .env("SCRIPT", WATCHDOG);
        command
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.process = Some(command.spawn()?);
        self.roots.iter().try_for_each(|root| self.tell('+', *root))
    }

    fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Kills a process and all that it started when dropped, unless spared.
pub struct Tree {
    root: Pid,
    watchdog: Watchdog,
    spared: bool,
}

impl Tree {
    /// The task ended by itself, so what it left in the background was meant to stay.
    pub fn spare(mut self) {
        self.spared = true;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !self.spared {
            kill_tree(self.root);
        }
        self.watchdog.forget(self.root);
    }
}

/// Stops each process before listing its children, so that none can fork out of reach.
/// Signals fail only for processes that are gone or belong to another user.
fn kill_tree(root: Pid) {
    let _ = kill_process_group(root, Signal::STOP);
    let mut stopped = std::collections::HashSet::new();
    // A process that exits during a pass hands its children to the root, so pass again until nothing is new.
    loop {
        let (known, mut waiting) = (stopped.len(), vec![root]);
        while let Some(process) = waiting.pop() {
            if kill_process(process, Signal::STOP).is_ok() {
                stopped.insert(process);
            }
            waiting.extend(children(process));
        }
        if stopped.len() == known {
            break;
        }
    }
    for process in stopped {
        let _ = kill_process(process, Signal::KILL);
    }
    let _ = kill_process_group(root, Signal::KILL);
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid()))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .flat_map(|thread| std::fs::read_to_string(thread.path().join("children")))
        .collect();
    lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}
