//! What the commands that change a file share: the lock, the choice of file, and the rules for a project's.

use anyhow::{Result, bail, ensure};

use super::lookup::{self, CONFIG};
use crate::cli::{Args, Flag, print, usage};
use crate::config::{Config, Entry, Lock, PROJECT_FILE, Problem, Scope, ServerFile, Source};

pub const GLOBAL: Flag = Flag { name: "global", value: None, help: "The user's file, which holds in every folder" };
pub const PROJECT: Flag = Flag { name: "project", value: None, help: "The project's .mind-elixir-mcp.json" };
pub const WITH_SECRETS: Flag =
    Flag { name: "with-secrets", value: None, help: "Allow a literal token or password in a project's file" };
pub const FORCE: Flag = Flag { name: "force", value: None, help: "Replace what is already there" };

pub struct Editor<'a> {
    pub args: &'a Args,
    pub config: Config,
    pub lock: Lock,
    source: Source,
}

/// The scope that the flags name, if they name one.
pub fn chosen_scope(args: &Args) -> Result<Option<Scope>> {
    let flags = [(GLOBAL.name, Scope::Global), (PROJECT.name, Scope::Project), (CONFIG.name, Scope::File)];
    let mut chosen = flags.into_iter().filter(|(flag, _)| args.has(flag));
    match (chosen.next(), chosen.next()) {
        (Some((one, _)), Some((other, _))) => Err(usage(format!("--{one} and --{other} exclude each other"))),
        (chosen, _) => Ok(chosen.map(|(_, scope)| scope)),
    }
}

impl<'a> Editor<'a> {
    pub fn open(args: &'a Args) -> Result<Self> {
        let (source, lock) = (lookup::source(args)?, Lock::take()?);
        Ok(Self { args, config: source.read(), lock, source })
    }

    /// The file that new entries go to. It need not exist.
    pub fn destination(&self) -> Result<ServerFile> {
        let scope = chosen_scope(self.args)?.unwrap_or(Scope::Global);
        let paths = self.source.paths();
        let Some((_, path)) = paths.iter().find(|(its, _)| *its == scope) else { bail!("there is no such scope") };
        ServerFile::open(path, scope)
    }

    /// The entry of this name in the chosen file; else the one in force, or one that awaits approval.
    pub fn find(&self, name: &str, scope: Option<Scope>) -> Result<(&ServerFile, &Entry)> {
        self.ensure_readable(scope)?;
        let files = self.config.files.iter().filter(|file| scope.is_none_or(|scope| scope == file.scope));
        let found = files.filter_map(|file| Some((file, file.entry(name)?))).max_by_key(|(file, _)| file.approved);
        found.ok_or_else(|| match lookup::entry(&self.config, name) {
            Ok(entry) => anyhow::anyhow!("'{name}' is not in that file, but in the {} one", entry.scope.name()),
            Err(unknown) => unknown,
        })
    }

    /// A broken file may hold the entry that is meant, so no other is touched in its place.
    pub fn ensure_readable(&self, chosen: Option<Scope>) -> Result<()> {
        let is_in_the_way = |problem: &&Problem| match problem {
            Problem::BrokenFile { scope, .. } => chosen.is_none_or(|chosen| chosen == *scope),
            _ => false,
        };
        self.config.problems.iter().find(is_in_the_way).map_or(Ok(()), |problem| Err(problem.clone().into()))
    }

    /// Writes an entry that is bound for `file` into it, unsaved.
    pub fn put(&self, file: &ServerFile, entry: &Entry) -> Result<()> {
        let is_free = file.entry(&entry.name).is_none() || self.args.has(FORCE.name);
        ensure!(is_free, "'{}' already exists in {}; --force replaces it", entry.name, file.path().display());
        if file.path().ends_with(PROJECT_FILE) {
            keep_secrets_out(entry, self.args)?;
        }
        file.put(&entry.name, &entry.keys)
    }

    pub fn save(&self, file: &ServerFile) -> Result<()> {
        file.save(&self.lock)?;
        if !file.approved {
            print::note(Problem::Unapproved { file: file.path().to_owned() }.to_string());
        }
        Ok(())
    }

    /// Says what would keep a new entry from working as expected.
    pub fn advise(&self, entry: &Entry, unset: &[String]) {
        if !unset.is_empty() {
            print::note(format!("'{}' needs {} in the environment of `serve`", entry.name, unset.join(", ")));
        }
        let shadows =
            |file: &ServerFile| file.approved && file.scope > entry.scope && file.entry(&entry.name).is_some();
        if self.config.files.iter().any(shadows) {
            print::note(format!("in this folder, the project's '{}' is used in its place", entry.name));
        }
    }
}

pub fn keep_secrets_out(entry: &Entry, args: &Args) -> Result<()> {
    let literals = entry.literal_secrets();
    let better: Vec<_> = literals.iter().map(|literal| format!("'{}' in {}", literal.better, literal.place)).collect();
    ensure!(
        better.is_empty() || args.has(WITH_SECRETS.name),
        "'{}' has a secret written out, and a project's file is shared; use a ${{VAR}} from the environment, as in {}, \
         or pass --with-secrets",
        entry.name,
        better.join(" and "),
    );
    Ok(())
}
