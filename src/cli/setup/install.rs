//! `install`: puts an entry that starts us into a host's file.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::binary::Binary;
use super::choose::{self, AS, DEFAULT_NAME, FORCE, PROJECT, Target};
use super::launch::{Launch, SERVE};
use super::remember::remember;
use crate::cli::manage::editor::WITH_SECRETS;
use crate::cli::manage::lookup::{CONFIG, PROJECT_DIR};
use crate::cli::{Args, Command, Flag, Options, print};
use crate::hosts::{Entry, HOSTS, Host, HostFile, ORIGINAL_PACKAGE, Runs};

pub const COMMAND: Command = Command {
    name: "install",
    usage: "[HOST...] [serve [NAME...]] [OPTIONS]",
    about: "Add an entry to a host's file; the bridge's options pass into it",
    flags: &[
        AS,
        PROJECT,
        FORCE,
        Flag { name: "print", value: None, help: "Show the entry, and write nothing" },
        WITH_SECRETS,
        Flag { help: "With serve: its one file of servers", ..CONFIG },
        Flag { help: "With serve: where it looks for a project's servers", ..PROJECT_DIR },
    ],
    options: Options::All,
    run,
};

struct Job {
    target: Target,
    typed: Launch,
    binary: Binary,
    with_secrets: bool,
}

/// An entry that starts us or the original package, and that the new one succeeds.
struct Earlier {
    name: String,
    entry: Entry,
    launch: Launch,
    is_original: bool,
}

fn run(args: Args) -> Result<ExitCode> {
    args.at_most(usize::MAX)?;
    let (words, served) = split(&args.words);
    let target = Target::new(&args)?;
    let typed = Launch::typed(&args, served, target.project.as_deref())?;
    let job = Job { target, typed, binary: Binary::find()?, with_secrets: args.has(WITH_SECRETS.name) };
    if args.has("print") {
        let hosts = if words.is_empty() { HOSTS.iter().take(1).collect() } else { choose::named(words)? };
        return Ok(choose::each(&hosts, |host| job.print(host, !words.is_empty())));
    }
    let hosts = job.target.hosts(COMMAND.name, words, Host::is_found)?;
    let (mut awaited, mut titles) = (Vec::new(), Vec::new());
    let code = choose::each(&hosts, |host| {
        let (launch, entry) = job.install(host)?;
        titles.push(host.title);
        match launch.awaited(&entry) {
            Ok(servers) => awaited.extend(servers),
            Err(error) => print::line(format!("  the server was not tried: {error:#}")),
        }
        Ok(())
    });
    if !titles.is_empty() {
        remember(&awaited);
        print::line(format!("Restart {} to use it.", titles.join(", ")));
    }
    Ok(code)
}

/// The hosts, and the servers that follow `serve` if it is there. `install serve cursor` is understood too.
fn split(words: &[String]) -> (&[String], Option<&[String]>) {
    let mut parts = words.splitn(2, |word| word == SERVE);
    match (parts.next().unwrap_or_default(), parts.next()) {
        ([], Some(after)) if choose::named(after).is_ok() => (after, Some(&[])),
        split => split,
    }
}

impl Job {
    fn print(&self, host: &'static Host, is_named: bool) -> Result<()> {
        let mut launch = self.typed.clone();
        if is_named {
            print::note(format!("{}: {}", host.title, self.target.path(host)?.display()));
            let earlier = self.target.open(host).ok().and_then(|file| self.earlier(&file));
            launch = earlier.map_or(launch, |earlier| self.typed.keeping(&earlier.launch));
        }
        let entry = self.entry(host, &launch, None)?;
        print::json(HostFile::sample(host, &self.target.name, &entry)?.trim_end());
        if self.binary.needs_copy() {
            print::note("That command is a copy of this program, which install makes only without --print.");
        }
        name_lacking_variables(host, &launch, &entry)
    }

    fn install(&self, host: &'static Host) -> Result<(Launch, Entry)> {
        if let Some(better) =
            self.typed.literal_secret().filter(|_| self.target.project.is_some() && !self.with_secrets)
        {
            bail!("a project's file is shared; write the secret as a variable, as in {better}, or pass --with-secrets");
        }
        let (mut file, name) = (self.target.open(host)?, &self.target.name);
        let (earlier, present) = (self.earlier(&file), file.get(name).cloned());
        if present.is_some() && earlier.is_none() && !self.target.force {
            let choices = "--as NAME adds ours beside it, and --force replaces it";
            bail!("'{name}' in {} starts something else; {choices}", file.path.display());
        }
        let launch = earlier.as_ref().map_or(self.typed.clone(), |earlier| self.typed.keeping(&earlier.launch));
        launch.check()?;
        let entry = self.entry(host, &launch, earlier.as_ref().map(|earlier| &earlier.entry))?;
        if self.binary.needs_copy() {
            self.binary.copy()?;
            print::line(format!("Copied this program out of its package cache, to {}", self.binary.lasting.display()));
        }
        if present.as_ref() == Some(&entry) {
            print::line(format!("{}: '{name}' is already in {}", host.title, file.path.display()));
        } else {
            earlier.iter().filter(|earlier| earlier.name != *name).for_each(|earlier| file.rename(&earlier.name, name));
            file.set(name, &entry)?;
            let done = match earlier {
                Some(Earlier { is_original: true, name: old, .. }) => {
                    format!("replaced '{old}' ({ORIGINAL_PACKAGE}) with '{name}' in")
                }
                _ if present.is_some() => format!("updated '{name}' in"),
                _ => format!("added '{name}' to"),
            };
            self.target.save(&file, &done)?;
        }
        self.remark(&file, &launch, &entry)?;
        Ok((launch, entry))
    }

    fn earlier(&self, file: &HostFile) -> Option<Earlier> {
        let read = |(name, entry): &(String, Entry)| {
            let (words, is_original) = match entry.runs() {
                Runs::Us(words) => (words, false),
                Runs::Original(words) => (words, true),
                Runs::Other => return None,
            };
            Some(Earlier { name: name.clone(), entry: entry.clone(), launch: Launch::saved(&words), is_original })
        };
        let name = &self.target.name;
        // Left beside ours under another name, the original would show each tool twice.
        let takes_over = file.get(name).is_none() && name == DEFAULT_NAME && self.typed.given.get("url").is_none();
        let mut all = file.entries.iter().filter_map(read);
        all.find(|earlier| {
            let is_alike = earlier.launch.hub.is_some() == self.typed.hub.is_some();
            is_alike && (earlier.name == *name || earlier.is_original && takes_over)
        })
    }

    fn entry(&self, host: &Host, launch: &Launch, base: Option<&Entry>) -> Result<Entry> {
        Ok(Entry::new(host, base, self.binary.command()?, &launch.args(), &launch.env()?))
    }

    fn remark(&self, file: &HostFile, launch: &Launch, entry: &Entry) -> Result<()> {
        let host = file.host;
        file.objection().inspect(|objection| print::line(format!("  {objection}")));
        let flags = launch.given.0.iter().map(|(spec, _)| spec.flag);
        let kept: Vec<_> = flags.filter(|flag| *flag != "wait" && self.typed.given.get(flag).is_none()).collect();
        if !kept.is_empty() {
            print::line(format!("  kept from before: --{}", kept.join(", --")));
        }
        launch.problems().iter().for_each(|problem| print::line(format!("  {problem}")));
        if entry.is_switched_off() {
            print::line(format!("  the entry is switched off; switch it on in {}", host.title));
        }
        name_lacking_variables(host, launch, entry)
    }
}

fn name_lacking_variables(host: &Host, launch: &Launch, entry: &Entry) -> Result<()> {
    for name in launch.lacking(entry)? {
        print::note(format!("  {} may not pass on ${{{name}}}; set it under \"env\" in the entry", host.title));
    }
    Ok(())
}
