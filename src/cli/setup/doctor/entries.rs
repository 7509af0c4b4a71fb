//! Each host's entry: whether it is there, and whether the host can start it.

use std::path::Path;

use anyhow::Result;

use super::report::{Finding, Report, Status};
use crate::cli::PROGRAM;
use crate::cli::setup::choose::{DEFAULT_NAME, is_name};
use crate::cli::setup::launch::{self, Launch};
use crate::hosts::{Entry, HOSTS, Host, HostFile, ORIGINAL_PACKAGE, Runs};
use crate::settings::redacted;

pub fn check(report: &mut Report) {
    let project = std::env::current_dir().ok();
    for host in HOSTS {
        let user = host.user_file().filter(|_| host.is_found());
        let local = project.as_ref().and_then(|project| host.project_file(project));
        let local = local.filter(|path| path.exists() && Some(path) != user.as_ref());
        let files = user.iter().map(|path| (path, "")).chain(local.iter().map(|path| (path, " --project")));
        let mut findings: Vec<_> = files.flat_map(|(path, scope)| check_file(host, path, scope)).collect();
        if let Some(path) = user.filter(|_| findings.is_empty()) {
            let missing = Finding::new(Status::Note, format!("no entry in {}", path.display()));
            findings.push(missing.with_fix(format!("to add one: {PROGRAM} install {}", host.id)));
        }
        findings.into_iter().for_each(|finding| _ = report.add(host.id, finding));
    }
    if !HOSTS.iter().any(|host| report.has(host.id)) {
        report.add("hosts", Finding::new(Status::Note, "none found").with_fix(format!("see {PROGRAM} install --help")));
    }
}

fn check_file(host: &'static Host, path: &Path, scope: &str) -> Vec<Finding> {
    let file = match HostFile::open(host, path) {
        Ok(file) => file,
        Err(error) => return vec![Finding::fail(format!("{error:#}"), "correct the file there")],
    };
    let check = |(name, entry): &(String, Entry)| {
        let what = format!("'{name}' in {}", path.display());
        // A command that we suggest must not carry a stranger's text into the user's shell.
        let naming = if name != DEFAULT_NAME && is_name(name) { format!(" --as {name}") } else { String::new() };
        let install = format!("{PROGRAM} install {}{scope}{naming}", host.id);
        match entry.runs() {
            Runs::Us(words) => Some(check_entry(entry, &words, &what, &install).unwrap_or_else(|error| {
                Finding::fail(format!("{what} cannot start: {error:#}"), "correct its \"args\"")
            })),
            Runs::Original(_) => {
                let original = Finding::new(Status::Note, format!("{what} starts {ORIGINAL_PACKAGE}"));
                Some(original.with_fix(format!("to replace it: {install}")))
            }
            Runs::Other => None,
        }
    };
    let objection = file.objection().map(|objection| Finding::new(Status::Note, objection).with_fix("remove it"));
    file.entries.iter().filter_map(check).chain(objection).collect()
}

fn check_entry(entry: &Entry, words: &[String], what: &str, install: &str) -> Result<Finding> {
    let (command, launch) = (entry.command(), Launch::saved(words));
    let install =
        if launch.hub.is_some() { format!("{install} serve, with its arguments") } else { install.to_owned() };
    let note = |detail: &str, fix: &str| Ok(Finding::new(Status::Note, format!("{what} {detail}")).with_fix(fix));
    let is_absolute = Path::new(command).is_absolute();
    if is_absolute && which::which(command).is_err() {
        return Ok(Finding::fail(format!("{what} starts {command}, which is gone or cannot be run"), install));
    }
    launch::parse(words)?;
    launch.check()?;
    let lacking = Vec::from_iter(launch.lacking(entry)?).join(", ");
    if entry.is_switched_off() {
        note("is switched off", "switch it on in the host")
    } else if !is_absolute {
        note(&format!("starts {command}, which the host's short PATH may not find"), &install)
    } else if !lacking.is_empty() {
        note(&format!("needs {lacking}, which the host may not pass on"), "set it under \"env\" in the entry")
    } else if let Some(problem) = launch.problems().first() {
        note(&format!("starts serve, but {problem}"), &format!("see {PROGRAM} status"))
    } else if launch.hub.is_some() {
        Ok(Finding::ok(format!("{what} starts serve")))
    } else if launch.given.get("wait").is_none() {
        note("has no --wait, so it fails if the host starts first", &install)
    } else {
        let url = launch.settings(entry).map(|settings| format!(" goes to {}", redacted(&settings.url)));
        Ok(Finding::ok(format!("{what}{}", url.unwrap_or_default())))
    }
}
