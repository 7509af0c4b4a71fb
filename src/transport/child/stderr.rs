//! A program's stderr: logged as it comes, with its last lines kept to explain its death.

use std::collections::VecDeque;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStderr;
use tokio::sync::watch;
use tracing::info;

use crate::settings::Program;
use crate::transport::Task;

const KEPT_LINES: usize = 8;
const LONGEST_LINE: usize = 1000;
/// Values shorter than this, such as `1` or `yes`, are no secrets, and masking them would garble the text.
const SHORTEST_SECRET: usize = 4;

pub struct Stderr {
    last_lines: watch::Receiver<VecDeque<String>>,
    _task: Task,
}

impl Stderr {
    pub fn drain(pipe: ChildStderr, program: &Program) -> Self {
        let (keep, last_lines) = watch::channel(VecDeque::new());
        let program = program.clone();
        let task = Task::spawn(async move {
            let mut pipe = BufReader::new(pipe);
            while let Some(line) = next_line(&mut pipe).await {
                // A flood of short lines must leave other tasks their turns.
                tokio::task::coop::consume_budget().await;
                // Masked before it is cut, so that no half of a secret is left.
                let line: String = masked(line.trim_end(), &program).chars().take(LONGEST_LINE).collect();
                if !line.is_empty() {
                    info!("{line}");
                    keep.send_modify(|lines| {
                        lines.push_back(line);
                        lines.drain(..lines.len().saturating_sub(KEPT_LINES));
                    });
                }
            }
        });
        Self { last_lines, _task: task }
    }

    pub async fn ended(&mut self) {
        while self.last_lines.changed().await.is_ok() {}
    }

    /// A clause to end a sentence with, or nothing if it wrote nothing.
    pub fn tail(&self) -> String {
        let lines = Vec::from(self.last_lines.borrow().clone());
        if lines.is_empty() { String::new() } else { format!("; its stderr ended with: {}", lines.join(" | ")) }
    }
}

/// The start of the next line; the rest of a very long one is dropped.
async fn next_line(pipe: &mut BufReader<ChildStderr>) -> Option<String> {
    let (mut line, mut rest) = (Vec::new(), Vec::new());
    let mut is_whole = pipe.take(64 << 10).read_until(b'\n', &mut line).await.ok()? == 0 || line.ends_with(b"\n");
    while !is_whole {
        rest.clear();
        is_whole = pipe.take(64 << 10).read_until(b'\n', &mut rest).await.ok()? == 0 || rest.ends_with(b"\n");
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}

/// `text` without the values of the program's `env`.
pub fn masked(text: &str, program: &Program) -> String {
    let mut secrets: Vec<&str> = program.env.iter().flat_map(|(_, value)| value.lines()).map(str::trim).collect();
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
}
