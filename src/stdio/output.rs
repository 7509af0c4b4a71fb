//! stdout: whole lines, in order, from a queue that pushes back when the host reads slowly.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{mpsc, oneshot};

use super::descriptors::{self, Modes, Writer};
use crate::jsonrpc::{Kind, Message};
use crate::valve::Valve;

/// With this many bytes unwritten, the valve shuts.
const MOST_QUEUED: usize = 4 << 20;
/// Lines that wait together share a write, up to this size. A longer one is written from where it lies.
const BATCH: usize = 64 << 10;

enum Item {
    Line(Message),
    Flushed(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Output {
    items: mpsc::UnboundedSender<Item>,
    load: Arc<Load>,
}

struct Load {
    bytes: AtomicUsize,
    valve: Valve,
    /// Kept for as long as anything may be written.
    _modes: Modes,
}

impl Output {
    pub(super) fn start() -> Self {
        let (items, queue) = mpsc::unbounded_channel();
        let load = Arc::new(Load { bytes: AtomicUsize::new(0), valve: Valve::default(), _modes: Modes::save() });
        tokio::spawn(write_lines(queue, load.clone()));
        Self { items, load }
    }

    pub fn send(&self, message: Message) {
        let size = weight(&message);
        self.load.valve.set_shut(self.load.bytes.fetch_add(size, Ordering::Relaxed) + size > MOST_QUEUED);
        self.items.send(Item::Line(message)).ok();
    }

    /// Shut while the host is behind with its reading.
    pub fn valve(&self) -> &Valve {
        &self.load.valve
    }

    /// Waits until all that was sent is written, or never can be.
    pub(super) async fn flushed(&self) {
        let (flushed, wait) = oneshot::channel();
        self.items.send(Item::Flushed(flushed)).ok();
        wait.await.ok();
    }

    pub(super) async fn closed(&self) {
        tokio::select! { () = self.items.closed() => {}, () = descriptors::hung_up() => {} }
    }
}

/// Roughly the memory that a queued message takes.
fn weight(message: &Message) -> usize {
    message.text().len() + 256
}

async fn write_lines(mut queue: mpsc::UnboundedReceiver<Item>, load: Arc<Load>) -> io::Result<()> {
    let mut writer = Writer::new();
    let mut batch = Vec::new();
    while let Some(item) = queue.recv().await {
        match item {
            Item::Line(message) => {
                let text = message.text().as_bytes();
                if text.len() < BATCH {
                    batch.extend_from_slice(text);
                } else {
                    writer.write(&std::mem::take(&mut batch)).await?;
                    writer.write(text).await?;
                }
                batch.push(b'\n');
                // Notifications come in floods, and the next may be a turn of the scheduler away.
                if queue.is_empty() && message.kind() == Kind::Notification {
                    tokio::task::yield_now().await;
                }
                if queue.is_empty() || batch.len() >= BATCH {
                    writer.write(&batch).await?;
                    batch.clear();
                }
                let size = weight(&message);
                load.valve.set_shut(load.bytes.fetch_sub(size, Ordering::Relaxed) - size > MOST_QUEUED);
            }
            Item::Flushed(flushed) => {
                writer.write(&std::mem::take(&mut batch)).await?;
                flushed.send(()).ok();
            }
        }
    }
    Ok(())
}
