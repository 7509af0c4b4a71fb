//! How a running hub follows its files. Commands reach it by changing one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use anyhow::Result;

use super::approvals::APPROVALS;
use super::ledger::Ledger;
use super::source::unshadowed;
use super::{Entry, Lock, Problem, Scope, Server, Source};
use crate::settings::Given;

/// With [`SETTLING`], this leaves a new server most of a second to start in, of the two that a change may take.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// An editor may take several steps to save, so a file must hold still for this long first.
const SETTLING: Duration = Duration::from_millis(200);

/// For each server, how often it was asked to list again.
const REFRESHES: Ledger = Ledger("refresh.json");
const EVERY_SERVER: &str = "";

/// The time of the last change and the size of each file that exists.
type Stamps = Vec<(PathBuf, Option<SystemTime>, u64)>;

pub struct Watch {
    source: Source,
    loaded: Stamps,
    last_good: BTreeMap<Scope, Vec<Entry>>,
    refreshes: BTreeMap<String, String>,
}

pub struct Update {
    /// All that should run now. A broken file contributes its last good set.
    pub servers: Vec<Server>,
    pub problems: Vec<Problem>,
    /// The names of those that were asked to list again.
    pub refresh: Vec<String>,
}

/// Asks running hubs to list again: the named server, or all.
pub fn request_refresh(name: Option<&str>, lock: &Lock) -> Result<()> {
    let key = name.unwrap_or(EVERY_SERVER);
    let count: u64 = REFRESHES.read()?.get(key).and_then(|count| count.parse().ok()).unwrap_or(0);
    REFRESHES.set(key, count.wrapping_add(1).to_string(), lock)
}

impl Watch {
    /// Also gives the servers as they are now.
    pub fn start(source: Source) -> (Self, Update) {
        let (loaded, refreshes) = (stamps(&source), REFRESHES.read().unwrap_or_default());
        let mut watch = Self { source, loaded, last_good: BTreeMap::new(), refreshes };
        let update = watch.load();
        (watch, update)
    }

    /// Blocks until a file has changed. Each look costs a few `stat` calls.
    pub fn next_change(&mut self) -> Update {
        let mut seen = self.loaded.clone();
        loop {
            thread::sleep(if seen == self.loaded { POLL_INTERVAL } else { SETTLING });
            let is_still = std::mem::replace(&mut seen, stamps(&self.source)) == seen;
            if is_still
                && seen != self.loaded
                && let Some(_lock) = Lock::for_reading()
            {
                self.loaded = seen;
                return self.load();
            }
        }
    }

    fn load(&mut self) -> Update {
        let mut config = self.source.read();
        for file in &config.files {
            let is_half_written = file.text().trim().is_empty() && file.path().exists();
            if !is_half_written {
                self.last_good.insert(file.scope, if file.approved { file.entries.clone() } else { Vec::new() });
            }
        }
        let mut problems = std::mem::take(&mut config.problems);
        let (names, mut entries) = (&self.source.names, unshadowed(self.last_good.values().flatten()));
        let unknown = names.iter().filter(|name| !entries.iter().any(|entry| entry.name == **name));
        problems.extend(unknown.cloned().map(Problem::UnknownName));
        entries
            .retain(|entry| (names.is_empty() || names.contains(&entry.name)) && !entry.is_disabled().unwrap_or(false));
        let resolve = |entry| config.resolve(entry, &Given::default()).map_err(|problem| problems.push(problem)).ok();
        let servers: Vec<_> = entries.into_iter().filter_map(resolve).collect();

        let before = std::mem::replace(&mut self.refreshes, REFRESHES.read().unwrap_or_default());
        let was_asked = |key: &str| before.get(key) != self.refreshes.get(key);
        let names = servers.iter().map(|server| server.name.clone());
        let refresh = names.filter(|name| was_asked(name) || was_asked(EVERY_SERVER)).collect();
        Update { servers, problems, refresh }
    }
}

fn stamps(source: &Source) -> Stamps {
    let files = source.paths().into_iter().map(|(_, path)| path).chain(APPROVALS.path()).chain(REFRESHES.path());
    files.filter_map(|path| fs::metadata(&path).ok().map(|file| (path, file.modified().ok(), file.len()))).collect()
}
