//! Output for people and scripts. A closed pipe is no error, and text from a server cannot drive the terminal.

use std::io::{self, IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

use crate::logging::printable;

/// Any number of lines, on stdout.
pub fn text(text: impl AsRef<str>) {
    text.as_ref().lines().for_each(line);
}

pub fn line(line: impl AsRef<str>) {
    writeln!(io::stdout(), "{}", printable(line.as_ref())).ok();
}

/// JSON source, unchanged, on stdout.
pub fn json(json: impl std::fmt::Display) {
    writeln!(io::stdout(), "{json}").ok();
}

/// One line on stderr.
pub fn note(note: impl AsRef<str>) {
    writeln!(io::stderr(), "{}", printable(note.as_ref())).ok();
}

pub fn table(rows: &[Vec<String>]) {
    text(aligned(rows));
}

/// Rows as lines, with their cells in columns.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &std::borrow::Cow<str>| cell.width())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..columns).map(width).collect();
    let mut lines = String::new();
    for row in &rows {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)));
        lines.extend([cells.collect::<String>().trim_end(), "\n"]);
    }
    lines
}

/// Asks on the terminal, and returns the trimmed answer; `None` if there is no terminal, or no answer.
pub fn ask(question: &str) -> Option<String> {
    if !io::stdin().is_terminal() {
        return None;
    }
    write!(io::stderr(), "{} ", printable(question)).ok()?;
    Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
}
