//! `serve`: many servers behind one entry.

use std::path::Path;
use std::process::ExitCode;
use std::{env, thread};

use anyhow::{Result, ensure};
use tokio::sync::mpsc;

use super::args::{self, Parsed};
use super::manage::lookup::{self, CONFIG, PROJECT_DIR};
use super::{Args, Command, Options, PROGRAM, block_on, start_logging, usage};
use crate::config::{self, Problem, Source, Update, Watch};
use crate::settings::variables::Variables;
use crate::settings::{DEFAULT_URL, Program};
use crate::state::PARENTS_VARIABLE;
use crate::{hub, state};

const RECURSION: &str = "refused, because it would start this same `serve` again, without end";

pub const COMMANDS: &[Command] = &[Command {
    name: "serve",
    usage: "[NAME...] [OPTIONS]",
    about: "Offer all of your servers, or the named ones, to a host as one",
    flags: &[CONFIG, PROJECT_DIR],
    options: Options::Process,
    run,
}];

fn run(args: Args) -> Result<ExitCode> {
    args.at_most(args.words.len())?;
    // No variable or default of the bridge's own server has a part in this.
    let mut given = args.given.clone();
    given.push("url", DEFAULT_URL);
    let settings = given.resolve(&Variables::default()).map_err(usage)?;
    let mut source = lookup::source(&args)?;
    source.names = args.words.clone();
    let lineage = Lineage::of(&source)?;
    let _logging = start_logging(&settings, vec![config::log::sink()])?;

    let (mut watch, first) = Watch::start(source);
    let first = lineage.apply(first);
    let (changed, changes) = mpsc::channel(1);
    // On a thread: a slow disk holds up no call, and its sleep wakes once where the runtime's timer wakes twice.
    thread::spawn(move || while changed.blocking_send(lineage.apply(watch.next_change())).is_ok() {});
    block_on(async move {
        hub::run(settings.max_message, first, changes).await;
        Ok(ExitCode::SUCCESS)
    })
}

/// Keeps a `serve` from running inside itself.
struct Lineage {
    source: Source,
    /// The value of [`PARENTS_VARIABLE`] for our children.
    parents: String,
}

impl Lineage {
    fn of(source: &Source) -> Result<Self> {
        let (parents, own) = (env::var(PARENTS_VARIABLE).unwrap_or_default(), identity(source));
        ensure!(!parents.contains(&own), RECURSION);
        Ok(Self { source: source.clone(), parents: parents + &own })
    }

    /// Refuses the entries that plainly start us again, and marks the others, in case one does so by way of a script.
    fn apply(&self, mut update: Update) -> Update {
        update.servers.retain_mut(|server| {
            let Some(program) = &mut server.settings.program else { return true };
            if served_by(program).is_some_and(|source| identity(&source) == identity(&self.source)) {
                let file = self.source.paths().into_iter().map(|(_, path)| path).rfind(|path| path.exists());
                let (name, cause) = (server.name.clone(), RECURSION.to_owned());
                update.problems.push(Problem::BadEntry { file: file.unwrap_or_default(), name, cause });
                return false;
            }
            program.env.push((PARENTS_VARIABLE.to_owned(), self.parents.clone()));
            true
        });
        update
    }
}

/// The same for two runs of `serve` with the same servers.
fn identity(source: &Source) -> String {
    let files = source.paths().into_iter().map(|(_, path)| path.canonicalize().unwrap_or(path));
    let mut names = source.names.clone();
    names.sort();
    state::digest(files.map(|path| path.to_string_lossy().into_owned()).chain(names))
}

/// What a program would serve, if it is our `serve` with our home, run by itself or by a launcher such as `npx`.
fn served_by(program: &Program) -> Option<Source> {
    let is_ours = |word: &String| {
        Path::new(word).file_stem().is_some_and(|stem| stem.to_string_lossy().split('@').next() == Some(PROGRAM))
    };
    let is_launcher = |word: &str| Path::new(word).file_stem().is_some_and(|stem| stem == "npx" || stem == "bunx");
    let skipped = match is_ours(&program.command) {
        true => 0,
        false => program.args.iter().position(is_ours).filter(|_| is_launcher(&program.command))? + 1,
    };
    let Parsed::Run(command, args) = args::parse(program.args.iter().skip(skipped).map(Into::into).collect()).ok()?
    else {
        return None;
    };
    let folder = program.cwd.as_deref().unwrap_or(Path::new("."));
    let [file, project_dir] = [CONFIG, PROJECT_DIR].map(|flag| args.value(flag.name).map(|path| folder.join(path)));
    let mut source = Source::new(file.as_deref(), Some(project_dir.as_deref().unwrap_or(folder))).ok()?;
    source.names = args.words;
    let has_own_home = program.env.iter().any(|(name, _)| name == state::HOME_VARIABLE) && file.is_none();
    (command.name == "serve" && !has_own_home).then_some(source)
}
