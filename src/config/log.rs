//! The bounded log that all running hubs share, and that `logs` shows.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use crate::logging::Sink;
use crate::state;

/// A file that has grown to this size replaces the older one.
const FULL_BYTES: u64 = 512 << 10;

struct Log;

pub fn sink() -> Sink {
    Box::new(Log)
}

/// The oldest line first.
pub fn read() -> io::Result<String> {
    let parts = files()?.map(|path| unless_missing(fs::read(path)));
    Ok(String::from_utf8_lossy(&parts.into_iter().collect::<io::Result<Vec<_>>>()?.concat()).into_owned())
}

pub fn clear() -> io::Result<()> {
    files()?.into_iter().try_for_each(|path| unless_missing(fs::remove_file(path)))
}

/// The older file, and the one being written.
fn files() -> io::Result<[PathBuf; 2]> {
    let home = state::home()?;
    Ok(["hub.old.log", "hub.log"].map(|name| home.join(name)))
}

fn unless_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

impl Write for Log {
    /// Opens the file for each line, since another process may have moved or removed it.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let [older, current] = files()?;
        let mut file = state::open(&current)?;
        file.write_all(line)?;
        // Of two hubs that find it full, the second must not move the fresh file.
        if file.metadata()?.len() >= FULL_BYTES && file.try_lock().is_ok() && current.metadata()?.len() >= FULL_BYTES {
            fs::rename(current, older)?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
