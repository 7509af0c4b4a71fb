//! `login` and `logout`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use tokio::sync::{mpsc, watch};

use super::manage::lookup;
use super::{Args, Command, Options, block_on, print, start_logging};
use crate::config::Server;
use crate::link;
use crate::settings::{Settings, redacted};
use crate::transport::oauth;

pub const COMMANDS: &[Command] = &[
    Command {
        name: "login",
        usage: "SERVER|URL [OPTIONS]",
        about: "Sign in to a server with OAuth",
        flags: &[lookup::CONFIG, lookup::PROJECT_DIR],
        options: Options::All,
        run: login,
    },
    Command {
        name: "logout",
        usage: "SERVER|URL [OPTIONS]",
        about: "Remove what is stored of a sign-in",
        flags: &[lookup::CONFIG, lookup::PROJECT_DIR],
        options: Options::All,
        run: logout,
    },
];

const PASTE_HINT: &str =
    "If that browser is on another machine, it will end on a page that does not load. Paste that page's address here.";

fn server(args: &Args) -> Result<Server> {
    args.at_most(1)?;
    // A host's arguments can be repeated as they are.
    let server = match args.given.get("url").filter(|_| args.words.is_empty()) {
        Some(url) => lookup::at_url(url, &args.given)?,
        None => named_or_at(args.word(0, "SERVER or URL")?, args)?,
    };
    ensure!(server.settings.program.is_none(), "{} is a program, and OAuth is for servers on HTTP", server.name);
    Ok(server)
}

/// Our messages say `login URL --name NAME`. If that is an entry, its options count.
fn named_or_at(word: &str, args: &Args) -> Result<Server> {
    let entry = args.given.get("name").and_then(|name| lookup::server(name, args).ok());
    entry.filter(|entry| redacted(&entry.settings.url) == word).map_or_else(|| lookup::server(word, args), Ok)
}

fn login(args: Args) -> Result<ExitCode> {
    let Server { name, settings, .. } = server(&args)?;
    let _logging = args.given.get("log-level").map(|_| start_logging(&settings, Vec::new())).transpose()?;
    let signed_in = block_on(async move {
        let (can_paste, pasting) = watch::channel(false);
        let tell = |prompt: &str, awaits_browser: bool| {
            print::note(prompt);
            if awaits_browser {
                print::note(PASTE_HINT);
                can_paste.send_replace(true);
            }
        };
        tokio::select! {
            biased;
            outcome = oauth::login(&settings, tell) => outcome,
            Err(error) = take_pastes(&settings, pasting) => Err(error),
        }
    })?;
    print::line(if signed_in { format!("Signed in to {name}.") } else { format!("{name} asks for no sign-in.") });
    Ok(ExitCode::SUCCESS)
}

/// Lets a person try again. It fails only if the input ends on a bad line.
async fn take_pastes(settings: &Settings, mut can_paste: watch::Receiver<bool>) -> Result<()> {
    can_paste.wait_for(|ready| *ready).await?;
    let (sender, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    let mut was_refused = false;
    while let Some(line) = lines.recv().await {
        if !line.trim().is_empty() {
            let outcome = oauth::paste(settings, line.trim()).await;
            was_refused = outcome.inspect_err(|error| print::note(format!("Not accepted: {error:#}."))).is_err();
        }
    }
    ensure!(!was_refused, "not signed in");
    Ok(())
}

fn logout(args: Args) -> Result<ExitCode> {
    let Server { name, settings, .. } = server(&args)?;
    link::forget(&settings);
    let was_signed_in = block_on(async move { oauth::logout(&settings).await })?;
    print::line(if was_signed_in { format!("Signed out of {name}.") } else { format!("Not signed in to {name}.") });
    Ok(ExitCode::SUCCESS)
}
