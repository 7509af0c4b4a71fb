//! What `install` and `uninstall` share: which hosts, which of their files, and which entry.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::cli::{Args, Flag, PROGRAM, print, usage};
use crate::hosts::{HOSTS, Host, HostFile};
use crate::state;

pub const DEFAULT_NAME: &str = "mind-elixir";
pub const AS: Flag = Flag { name: "as", value: Some("NAME"), help: "The entry's name (default: mind-elixir)" };
pub const PROJECT: Flag = Flag { name: "project", value: None, help: "Use the host's file in this folder" };
pub const FORCE: Flag = Flag { name: "force", value: None, help: "Even if that entry starts something else" };

pub struct Target {
    pub name: String,
    /// `None` for the user's own files.
    pub project: Option<PathBuf>,
    pub force: bool,
}

impl Target {
    pub fn new(args: &Args) -> Result<Self> {
        let name = args.value("as").unwrap_or(DEFAULT_NAME).trim();
        if !is_name(name) {
            return Err(usage(format!("--as: hosts take only letters, digits, - and _ in a name, not '{name}'")));
        }
        let project = args.has("project").then(env::current_dir).transpose().context("no working directory")?;
        Ok(Self { name: name.to_owned(), project, force: args.has("force") })
    }

    pub fn path(&self, host: &Host) -> Result<PathBuf> {
        match &self.project {
            Some(project) => host.project_file(project).context("it reads no project file; leave out --project"),
            None => host.user_file().context("there is no home folder"),
        }
    }

    pub fn open(&self, host: &'static Host) -> Result<HostFile> {
        HostFile::open(host, &self.path(host)?)
    }

    /// Saves the file, and says what was `done` to the entry.
    pub fn save(&self, file: &HostFile, done: &str) -> Result<()> {
        // In a project a backup would escape the ignore rule that covers its original, and be committed.
        let backups = match self.project {
            Some(_) => state::home()?.join("backups").join(state::digest([file.path.as_os_str().as_encoded_bytes()])),
            None => file.path.parent().unwrap_or(&file.path).to_owned(),
        };
        let backup = file.save(&backups)?;
        print::line(format!("{}: {done} {}", file.host.title, file.path.display()));
        backup.inspect(|backup| print::line(format!("  backup: {}", backup.display())));
        Ok(())
    }

    /// The hosts that `words` name. With none, the user picks from those on `offer`.
    pub fn hosts(&self, verb: &str, words: &[String], offer: impl Fn(&'static Host) -> bool) -> Result<Hosts> {
        if !words.is_empty() {
            return named(words);
        }
        let offered: Vec<_> = HOSTS.iter().filter_map(|host| Some((host, self.path(host).ok()?))).collect();
        let (hosts, paths): (Hosts, Vec<_>) = offered.into_iter().filter(|(host, _)| offer(host)).unzip();
        let Some(first) = hosts.first() else {
            bail!("found no host to {verb} for; to name one, type `{PROGRAM} {verb} HOST` with one of {}", ids());
        };
        let row = |(at, (host, path)): (usize, (&&Host, &PathBuf))| {
            vec![format!("  {}", at + 1), host.id.to_owned(), host.title.to_owned(), path.display().to_string()]
        };
        print::line("Found:");
        print::table(&hosts.iter().zip(&paths).enumerate().map(row).collect::<Vec<_>>());
        let Some(answer) = print::ask("Which? Type numbers, names or 'all':").filter(|answer| !answer.is_empty())
        else {
            return Err(usage(format!("nothing was changed; name the hosts, as in: {PROGRAM} {verb} {}", first.id)));
        };
        if answer.eq_ignore_ascii_case("all") {
            return Ok(hosts);
        }
        let numbered = |word: &str| hosts.get(word.parse::<usize>().ok()?.checked_sub(1)?).map(|host| host.id);
        named(&answer.split([' ', ',']).map(|word| numbered(word).unwrap_or(word).to_owned()).collect::<Vec<_>>())
    }
}

pub type Hosts = Vec<&'static Host>;

pub fn named(words: &[String]) -> Result<Hosts> {
    let find = |name| Host::named(name).ok_or_else(|| usage(format!("'{name}' is not one of the hosts: {}", ids())));
    words.iter().flat_map(|word| word.split(',')).filter(|name| !name.is_empty()).map(find).collect()
}

/// Does `work` for each host. A failure is reported, and holds up no other.
pub fn each(hosts: &Hosts, mut work: impl FnMut(&'static Host) -> Result<()>) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for host in hosts {
        if let Err(error) = work(host) {
            print::note(format!("{}: nothing was changed: {error:#}", host.title));
            code = ExitCode::FAILURE;
        }
    }
    code
}

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

fn ids() -> String {
    HOSTS.iter().map(|host| host.id).collect::<Vec<_>>().join(", ")
}
