//! `uninstall`: takes our entry out of a host's file.

use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::choose::{self, AS, FORCE, PROJECT, Target};
use crate::cli::{Args, Command, Options, PROGRAM, print};
use crate::hosts::{Host, Runs};

pub const COMMAND: Command = Command {
    name: "uninstall",
    usage: "[HOST...] [OPTIONS]",
    about: "Remove the entry from a host's file",
    flags: &[AS, PROJECT, FORCE],
    options: Options::None,
    run,
};

fn run(args: Args) -> Result<ExitCode> {
    args.at_most(usize::MAX)?;
    let target = Target::new(&args)?;
    let has_entry = |host| target.open(host).is_ok_and(|file| file.get(&target.name).is_some());
    let hosts = target.hosts(COMMAND.name, &args.words, has_entry)?;
    Ok(choose::each(&hosts, |host| remove(host, &target)))
}

fn remove(host: &'static Host, target: &Target) -> Result<()> {
    let (mut file, name) = (target.open(host)?, &target.name);
    let Some(entry) = file.get(name) else {
        print::line(format!("{}: there is no '{name}' in {}", host.title, file.path.display()));
        return Ok(());
    };
    ensure!(
        target.force || matches!(entry.runs(), Runs::Us(_)),
        "'{name}' in {} does not start {PROGRAM}; --force removes it all the same",
        file.path.display()
    );
    file.remove(name);
    target.save(&file, &format!("removed '{name}' from"))
}
