//! The envelope of a message that is too large to keep, so that its error can carry its id.

use super::Message;

const LONGEST_STRING: usize = 512;
const LONGEST_OUTLINE: usize = 8192;

/// Reads a JSON object in pieces and keeps its top level, with nested values emptied and long strings blanked.
#[derive(Default)]
pub struct Outline {
    kept: Vec<u8>,
    depth: usize,
    /// Inside a string: where its text starts in `kept`, and its length so far.
    string: Option<(usize, usize)>,
    escaped: bool,
}

impl Outline {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first() {
            bytes = if self.string.is_some() {
                self.read_string(bytes)
            } else {
                self.read_structure(byte);
                rest
            };
        }
    }

    pub fn finish(self) -> Option<Message> {
        Message::from_bytes(self.kept).ok()
    }

    fn read_structure(&mut self, byte: u8) {
        if matches!(byte, b'}' | b']') {
            self.depth = self.depth.saturating_sub(1);
        }
        let is_bracket = matches!(byte, b'{' | b'[' | b'}' | b']');
        if (self.depth == 1 && !byte.is_ascii_whitespace()) || (self.depth == 0 && is_bracket) {
            self.keep(&[byte]);
        }
        match byte {
            b'{' | b'[' => self.depth += 1,
            b'"' if self.depth > 0 => self.string = Some((self.kept.len(), 0)),
            _ => {}
        }
    }

    /// Reads up to and including the next quote or backslash, and returns the rest.
    fn read_string<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let skip = usize::from(std::mem::take(&mut self.escaped));
        let stop = memchr::memchr2(b'"', b'\\', &bytes[skip..]).map(|at| at + skip);
        let (read, rest) = bytes.split_at(stop.map_or(bytes.len(), |at| at + 1));
        let closed = stop.is_some() && read.ends_with(b"\"");
        self.escaped = stop.is_some() && !closed;
        let (start, length) = self.string.take().unwrap_or_default();
        let length = length + read.len();
        if self.depth == 1 && length <= LONGEST_STRING {
            self.keep(read);
        } else if self.depth == 1 && closed {
            self.kept.truncate(start);
            self.keep(b"\"");
        }
        self.string = (!closed).then_some((start, length));
        rest
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.kept.len() < LONGEST_OUTLINE {
            self.kept.extend_from_slice(bytes);
        }
    }
}
