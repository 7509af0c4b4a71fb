//! Diagnostics: one line for each event, written by a thread of their own so that an unread stderr stalls no call.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder};
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Lines beyond this many unwritten ones are dropped.
const QUEUE_LINES: usize = 1024;
const LONGEST_LINE: usize = 16 << 10;
const FLUSH_PATIENCE: Duration = Duration::from_millis(100);
const FLUSH_MARK: &[u8] = b"\0";

pub type Sink = Box<dyn Write + Send>;

/// Dropping it gives the lines that are still queued a moment to be written.
pub struct Logging(Arc<Mutex<Queues>>);

struct Queues {
    /// Their threads start with the first line, which most runs never log.
    unstarted: Vec<Sink>,
    started: Vec<(NonBlocking, mpsc::Receiver<()>)>,
}

/// Logs to stderr and to `files`, each of which gets one whole line a write.
pub fn start(level: LevelFilter, files: Vec<Sink>) -> Logging {
    let unstarted = [Box::new(io::stderr()) as Sink].into_iter().chain(files).collect();
    let queues = Arc::new(Mutex::new(Queues { unstarted, started: Vec::new() }));
    let shared = queues.clone();
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || Fanout(shared.clone()));
    // Our libraries log headers and URLs.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ours).with(format)).ok();
    Logging(queues)
}

/// A queue to `sink`, and where it reports having reached a [`FLUSH_MARK`].
fn start_queue(sink: Sink) -> (NonBlocking, mpsc::Receiver<()>) {
    let (done, flushed) = mpsc::channel();
    let (queue, guard) = NonBlockingBuilder::default().buffered_lines_limit(QUEUE_LINES).finish(Output { sink, done });
    // Beside a stuck stderr, the guard's drop waits over a second and prints to stdout.
    std::mem::forget(guard);
    (queue, flushed)
}

/// The file of `--log-file`.
pub fn daily_file(path: &Path) -> Result<Sink> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).context("it names no file")?;
    let files = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(7);
    Ok(Box::new(files.filename_prefix(name.to_string_lossy()).build(folder)?))
}

/// `text` with everything escaped that could start a line, move a terminal's cursor or reorder what it shows.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl Drop for Logging {
    fn drop(&mut self) {
        for (queue, flushed) in &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).started {
            if queue.write_all(FLUSH_MARK).is_ok() {
                flushed.recv_timeout(FLUSH_PATIENCE).ok();
            }
        }
    }
}

/// Takes one formatted event a write, and queues it as one safe line.
struct Fanout(Arc<Mutex<Queues>>);

impl Write for Fanout {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(&event[..event.len().min(LONGEST_LINE)]);
        let line = format!("{}\n", printable(text.trim_end()));
        let Queues { unstarted, started } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        started.extend(unstarted.drain(..).map(start_queue));
        for (queue, _) in started {
            queue.write_all(line.as_bytes()).ok();
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A sink whose failures stay quiet: there is nowhere left to report them.
struct Output {
    sink: Sink,
    done: mpsc::Sender<()>,
}

impl Write for Output {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if line == FLUSH_MARK {
            self.done.send(()).ok();
        } else {
            self.sink.write_all(line).and_then(|()| self.sink.flush()).ok();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
