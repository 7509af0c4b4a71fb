//! Entries from one file to another: `move`, `import` and `export`.

use std::path::{self, Path};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, json};

use super::editor::{Editor, FORCE, GLOBAL, PROJECT, WITH_SECRETS, chosen_scope, keep_secrets_out};
use super::lookup::{CONFIG, PROJECT_DIR};
use super::{JSON, exit_code, report, table};
use crate::cli::{Args, Command, Flag, Options, print, usage};
use crate::config::{Entry, PROJECT_FILE, Problem, Scope, ServerFile, secrets};
use crate::state;

const FLAGS: &[Flag] = &[GLOBAL, PROJECT, WITH_SECRETS, FORCE, CONFIG, PROJECT_DIR, JSON];

pub const MOVE: Command = Command {
    name: "move",
    usage: "NAME --global|--project",
    about: "Move a server between the user's file and the project's",
    flags: &[GLOBAL, PROJECT, WITH_SECRETS, FORCE, PROJECT_DIR, JSON],
    options: Options::None,
    run: relocate,
};

pub const IMPORT: Command = Command {
    name: "import",
    usage: "FILE",
    about: "Add the servers from a file of ours, Claude, Cursor, VS Code, picobot, pi-mcp or pi-bridge",
    flags: FLAGS,
    options: Options::None,
    run: import,
};

pub const EXPORT: Command = Command {
    name: "export",
    usage: "[FILE]",
    about: "Write the servers as an `mcpServers` file, or to stdout",
    flags: FLAGS,
    options: Options::None,
    run: export,
};

fn relocate(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let name = args.word(0, "NAME")?;
    let scope = chosen_scope(&args)?.ok_or_else(|| usage("say where to: --global or --project"))?;
    let editor = Editor::open(&args)?;
    editor.ensure_readable(None)?;
    let other = if scope == Scope::Global { Scope::Project } else { Scope::Global };
    let (from, entry) = editor.find(name, Some(other)).or_else(|_| editor.find(name, Some(scope)))?;
    ensure!(from.approved, Problem::Unapproved { file: from.path().to_owned() });
    let to = editor.destination()?;
    if from.scope != scope {
        editor.put(&to, &entry.bound_for(&to))?;
        // Its comments go with it, unless they could take a secret into the project.
        let source = from.source(entry);
        let mut parts = source.split(['\n', ',']).map(|part| part.trim_start_matches([' ', '\t', '/', '*']));
        let is_clean = parts.all(|part| secrets::replace("", part, secrets::MASK) == part);
        if scope == Scope::Global || args.has(WITH_SECRETS.name) || is_clean {
            to.respell(&entry.name, &source);
        }
        from.remove(entry);
        // In this order, a crash leaves two copies rather than none.
        editor.save(&to)?;
        editor.save(from)?;
    }
    let (name, path) = (&entry.name, to.path().display().to_string());
    let text = format!("'{name}' is {} in {path}", if from.scope == scope { "already" } else { "now" });
    report(&args, json!({"moved": name, "scope": scope.name(), "file": path}), text);
    Ok(ExitCode::SUCCESS)
}

fn import(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let path = path::absolute(args.word(0, "FILE")?)?;
    ensure!(path.exists(), "{}: there is no such file", path.display());
    let from = ServerFile::open(&path, Scope::File)?;
    ensure!(!from.entries.is_empty(), "{} has no servers under \"mcpServers\" or \"servers\"", path.display());
    let editor = Editor::open(&args)?;
    let to = editor.destination()?;
    let outcomes: Vec<_> = from.entries.iter().map(|entry| (&entry.name, import_entry(&editor, &to, entry))).collect();
    editor.save(&to)?;

    let rows = outcomes.iter().map(|(name, outcome)| match outcome {
        Ok(result) => (name, *result, None),
        Err(cause) => (name, "skipped", Some(format!("{cause:#}"))),
    });
    let servers: Vec<_> =
        rows.clone().map(|(name, result, cause)| json!({"name": name, "result": result, "cause": cause})).collect();
    let rows = rows.map(|(name, result, cause)| vec![name.to_string(), result.to_owned(), cause.unwrap_or_default()]);
    let json = json!({"scope": to.scope.name(), "file": to.path().to_string_lossy(), "servers": servers});
    report(&args, json, table(&["NAME", "RESULT"], rows, ""));
    Ok(exit_code(outcomes.iter().all(|(_, outcome)| outcome.is_ok())))
}

fn import_entry(editor: &Editor, to: &ServerFile, entry: &Entry) -> Result<&'static str> {
    let bound = entry.bound_for(to);
    let old = to.entry(&entry.name);
    if old.is_some_and(|old| old.keys == bound.keys || old.anchored().keys == bound.keys) {
        return Ok("unchanged");
    }
    let unset = bound.check(&editor.config.variables).map_err(|cause| entry.problem(&cause))?;
    editor.put(to, &bound)?;
    editor.advise(&bound, &unset);
    Ok(if old.is_some() { "replaced" } else { "added" })
}

fn export(args: Args) -> Result<ExitCode> {
    args.at_most(1)?;
    let (editor, scope) = (Editor::open(&args)?, chosen_scope(&args)?);
    editor.ensure_readable(scope)?;
    editor.config.problems.iter().for_each(|problem| print::note(problem.to_string()));
    let chosen = editor.config.files.iter().find(|file| Some(file.scope) == scope);
    let entries =
        chosen.map_or(editor.config.entries(), |file| file.entries.iter().filter(|_| file.approved).collect());
    let servers: Map<_, _> = entries.iter().map(|entry| (entry.name.clone(), entry.anchored().keys)).collect();
    let content = format!("{:#}", json!({"mcpServers": servers}));
    let Some(path) = args.words.first().filter(|word| *word != "-").map(Path::new) else {
        print::json(content);
        return Ok(ExitCode::SUCCESS);
    };
    ensure!(!path.exists() || args.has(FORCE.name), "{} already exists; --force replaces it", path.display());
    if path.ends_with(PROJECT_FILE) {
        entries.iter().try_for_each(|entry| keep_secrets_out(entry, &args))?;
    }
    state::write(path, (content + "\n").as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    if entries.iter().any(|entry| !entry.literal_secrets().is_empty()) {
        print::note(format!("{} holds secrets; do not share it", path.display()));
    }
    let names: Vec<_> = servers.keys().map(String::as_str).collect();
    let text = format!(
        "Exported to {}: {}",
        path.display(),
        if names.is_empty() { "nothing".to_owned() } else { names.join(", ") }
    );
    report(&args, json!({"exported": names, "file": path.to_string_lossy()}), text);
    Ok(ExitCode::SUCCESS)
}
