//! stdin and stdout on Unix. Pipes and sockets, which is what hosts hand us, are polled on our one thread: going
//! through another, as files and terminals must, nearly doubles the time of a call.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use tokio::io::{AsyncRead, AsyncWriteExt, Interest, Stdout};
use tokio::net::unix::pipe;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;

pub fn reader() -> Reader {
    match pollable(io::stdin()).and_then(|file| pipe::Receiver::from_file_unchecked(file).ok()) {
        Some(polled) => Box::new(polled),
        None => Box::new(tokio::io::stdin()),
    }
}

pub enum Writer {
    Polled(File),
    Threaded(Stdout),
}

impl Writer {
    pub fn new() -> Self {
        pollable(io::stdout()).map_or_else(|| Self::Threaded(tokio::io::stdout()), Self::Polled)
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let file = match self {
            Self::Polled(file) => file,
            Self::Threaded(stdout) => return stdout.write_all(bytes).await.and(stdout.flush().await),
        };
        match file.write(bytes) {
            Ok(written) if written == bytes.len() => return Ok(()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        // A larger pipe takes a large reply in fewer turns.
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&*file, 1 << 20).ok();
        // Watched only while it is full: a watched socket wakes us each time that the host reads.
        pipe::Sender::from_file_unchecked(file.try_clone()?)?.write_all(bytes).await
    }
}

/// Waits until nobody can read stdout any more.
pub async fn hung_up() {
    // Watched for reading alone, it becomes "writable" only by being closed.
    let watch = pollable(io::stdout()).and_then(|file| pipe::Receiver::from_file_unchecked(file).ok());
    match watch {
        Some(watch) => drop(watch.ready(Interest::WRITABLE).await),
        None => std::future::pending().await,
    }
}

/// A non-blocking handle to `stream`, if it is a pipe or a socket.
fn pollable(stream: impl AsFd) -> Option<File> {
    let file = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    let kind = file.metadata().ok()?.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return None;
    }
    fcntl_setfl(&file, fcntl_getfl(&file).ok()? | OFlags::NONBLOCK).ok()?;
    Some(file)
}

/// Puts the blocking modes back when dropped: the next command of a shell's pipeline shares them.
pub struct Modes(Option<(OFlags, OFlags)>);

impl Modes {
    pub fn save() -> Self {
        Self(fcntl_getfl(io::stdin()).ok().zip(fcntl_getfl(io::stdout()).ok()))
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        if let Some((stdin, stdout)) = self.0 {
            fcntl_setfl(io::stdin(), stdin).and(fcntl_setfl(io::stdout(), stdout)).ok();
        }
    }
}
