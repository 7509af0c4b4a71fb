//! Starting a program, and ending it together with everything that it started.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

use crate::settings::Program;

/// The time to act on the end of input, and again on SIGTERM.
const GRACE: Duration = Duration::from_millis(900);

/// The leader of a process group, or of a job on Windows.
pub struct Process(Box<dyn ChildWrapper>);

pub type Started = (Process, ChildStdin, ChildStdout, ChildStderr);

impl Process {
    pub fn start(program: &Program) -> Result<Started> {
        let folder = std::path::absolute(program.cwd.as_deref().unwrap_or(".".as_ref()))?;
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let own_path = program.env.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let path = own_path.map(|(_, path)| path.into()).or_else(|| std::env::var_os("PATH"));
        // Windows finds no `npx.cmd` by itself, and hosts do not pass on the PATHEXT that `which` relies on.
        let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat", ""] } else { &[""] };
        let find = |ending| which::which_in(format!("{}{ending}", program.command), path.as_ref(), &folder).ok();
        let executable = endings
            .iter()
            .find_map(find)
            .ok_or_else(|| anyhow!("it is not an executable file, nor one on the PATH"))?;

        let mut command = CommandWrap::with_new(executable, |command| {
            command.args(&program.args).envs(program.env.iter().cloned()).current_dir(&folder);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        });
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        {
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            command.wrap(process_wrap::tokio::CreationFlags(CREATE_NO_WINDOW)).wrap(process_wrap::tokio::JobObject);
        }
        let mut child = command.wrap(KillOnDrop).spawn()?;
        let pipes = child.stdin().take().zip(child.stdout().take()).zip(child.stderr().take());
        let ((stdin, stdout), stderr) = pipes.context("it has no pipes")?;
        Ok((Self(child), stdin, stdout, stderr))
    }

    /// Waits for the program itself, not for its children.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.0.inner_mut().try_wait().ok()?
    }

    /// Its stdin is closed by now. What outlives that gets SIGTERM, and what outlives that gets SIGKILL.
    pub async fn stop(mut self) {
        timeout(GRACE, self.exited()).await.ok();
        #[cfg(unix)]
        if self.0.signal(rustix::process::Signal::TERM.as_raw()).is_ok() {
            // Nothing tells us when a grandchild ends, so we look. SIGCONT is harmless, and fails on an empty group.
            let emptied = async {
                while self.status().is_none() || self.0.signal(rustix::process::Signal::CONT.as_raw()).is_ok() {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            };
            timeout(GRACE, emptied).await.ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.start_kill().ok();
    }
}
