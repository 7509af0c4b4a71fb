//! The names that the host sees: `<server>_<name>`, in the alphabet and length that every host takes.
//!
//! A name depends on the configuration and on its own server's list, never on which other servers are up.

use std::collections::HashMap;

use crate::state;

const LONGEST: usize = 50;
const MARK_LENGTH: usize = 8;
/// What a long server name keeps when a name must be cut.
const SHORTEST_PREFIX: usize = 12;

/// Names the tools or prompts of one server.
#[derive(Clone, PartialEq)]
pub struct Namer {
    server: String,
    prefix: String,
    /// The prefixes of other servers that a name of this one could start with, as `a_b_` beside `a_`.
    taken: Vec<String>,
}

impl Namer {
    /// One for each of `servers`, in order.
    pub fn for_all(servers: &[&str]) -> Vec<Self> {
        let prefixes: Vec<_> = servers
            .iter()
            .zip(spell(servers))
            .map(|(server, (spelled, is_distinct))| match is_distinct {
                true => format!("{spelled}_"),
                false => format!("{spelled}-{}_", mark(&[server])),
            })
            .collect();
        let namer = |(server, prefix): (&&str, &String)| Self {
            server: (*server).to_owned(),
            prefix: prefix.clone(),
            taken: prefixes.iter().filter(|other| *other != prefix && other.starts_with(prefix)).cloned().collect(),
        };
        servers.iter().zip(&prefixes).map(namer).collect()
    }

    /// Stands for the server, and for no other.
    pub fn label(&self) -> &str {
        self.prefix.strip_suffix('_').unwrap_or(&self.prefix)
    }

    /// Whether `name` could be one of this server's.
    pub fn may_own(&self, name: &str) -> bool {
        name.starts_with(cut(&self.prefix, SHORTEST_PREFIX))
    }

    /// A name for each of `own`, which must be distinct.
    pub fn name_all(&self, own: &[&str]) -> Vec<String> {
        let name = |(own, (spelled, is_distinct)): (&&str, (String, bool))| {
            let name = [self.prefix.as_str(), &spelled].concat();
            if is_distinct && name.len() <= LONGEST && !self.taken.iter().any(|prefix| name.starts_with(prefix)) {
                return name;
            }
            let room = LONGEST - MARK_LENGTH - 2;
            let label = cut(self.label(), room.saturating_sub(spelled.len()).max(SHORTEST_PREFIX));
            format!("{label}_{}_{}", cut(&spelled, room - label.len()), mark(&[&self.server, own]))
        };
        own.iter().zip(spell(own)).map(name).collect()
    }
}

/// Each name in the allowed alphabet, and whether it still tells its owner from the others.
fn spell(names: &[&str]) -> Vec<(String, bool)> {
    let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-');
    let spelled: Vec<_> = names.iter().map(|name| name.replace(is_foreign, "_")).collect();
    let mut counts = HashMap::<&str, usize>::new();
    for name in &spelled {
        *counts.entry(name).or_default() += 1;
    }
    let is_distinct = |name: &str, spelled: &str| name == spelled || (name.is_ascii() && counts[spelled] == 1);
    names.iter().zip(&spelled).map(|(name, spelled)| (spelled.clone(), is_distinct(name, spelled))).collect()
}

fn mark(parts: &[&str]) -> String {
    cut(&state::digest(parts), MARK_LENGTH).to_owned()
}

fn cut(ascii: &str, length: usize) -> &str {
    ascii.get(..length).unwrap_or(ascii)
}
