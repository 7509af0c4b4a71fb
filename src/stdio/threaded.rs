//! stdin and stdout where they cannot be polled: a thread blocks on each.

use std::io;

use tokio::io::{AsyncWriteExt, Stdin, Stdout};

pub type Reader = Stdin;

pub fn reader() -> Reader {
    tokio::io::stdin()
}

pub struct Writer(Stdout);

impl Writer {
    pub fn new() -> Self {
        Self(tokio::io::stdout())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }
}

/// Here a closed stdout shows only when we write to it.
pub async fn hung_up() {
    std::future::pending().await
}

/// Nothing is changed here, so nothing is restored.
pub struct Modes;

impl Modes {
    pub fn save() -> Self {
        Self
    }
}
