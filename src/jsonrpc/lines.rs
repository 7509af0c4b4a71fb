//! Line framing, in bounded memory.

use std::{io, mem};

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::{Invalid, Message, Outline};

#[derive(Debug, PartialEq)]
pub enum Line {
    Message(Message),
    /// With the start of the line, for a log.
    Invalid(Invalid, String),
    /// Over the limit. What is left is its [`Outline`], if it had the form of a message.
    TooLarge(Option<Message>),
}

/// Reads messages, one a line. A BOM, CRLF, blank lines and a last line with no end are fine.
pub struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    overflow: Option<Outline>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(64 << 10, reader), limit, line: Vec::new(), overflow: None }
    }

    /// The next line that is not blank, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        // Lets the valves catch up with a flood of short lines.
        tokio::task::coop::consume_budget().await;
        loop {
            let available = self.reader.fill_buf().await?;
            if available.is_empty() {
                return Ok(self.take_line());
            }
            let end = memchr::memchr(b'\n', available);
            let piece = &available[..end.unwrap_or(available.len())];
            if self.overflow.is_none() && self.line.len() + piece.trim_ascii_end().len() > self.limit {
                self.overflow.insert(Outline::default()).feed(&mem::take(&mut self.line));
            }
            match &mut self.overflow {
                Some(outline) => outline.feed(piece),
                None => self.line.extend_from_slice(piece),
            }
            let used = piece.len() + usize::from(end.is_some());
            self.reader.consume(used);
            if let Some(line) = end.and_then(|_| self.take_line()) {
                return Ok(Some(line));
            }
        }
    }

    fn take_line(&mut self) -> Option<Line> {
        if let Some(outline) = self.overflow.take() {
            return Some(Line::TooLarge(outline.finish()));
        }
        let line = mem::take(&mut self.line);
        if line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii().is_empty() {
            return None;
        }
        let mut start = [0; 200];
        let length = line.len().min(start.len());
        start[..length].copy_from_slice(&line[..length]);
        Some(match Message::from_bytes(line) {
            Ok(message) => Line::Message(message),
            Err(invalid) => Line::Invalid(invalid, String::from_utf8_lossy(&start[..length]).into_owned()),
        })
    }
}
