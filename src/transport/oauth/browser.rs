//! Opening a page for the user, with no shell, and away from the stdin and stdout that belong to the host.

use std::env;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;
use tracing::info;
use url::Url;

/// Returns at once. Whoever calls this also shows the URL, so a failure is only noted.
pub fn open(url: &Url) {
    // The webbrowser crate reads `BROWSER` only on Linux, and there it would hand a text browser our stdout.
    if let Some(commands) = env::var("BROWSER").ok().filter(|commands| !commands.trim().is_empty()) {
        if !commands.split(if cfg!(windows) { ';' } else { ':' }).any(|command| start(command.trim(), url)) {
            info!("cannot start the program in BROWSER");
        }
    } else if !(cfg!(target_os = "linux") && start("xdg-open", url)) {
        let url = url.to_string();
        tokio::task::spawn_blocking(move || webbrowser::open(&url).inspect_err(|_| info!("found no browser to open")));
    }
}

/// `command` is a program's path, or a program and its arguments, where `%s` stands for the URL.
fn start(command: &str, url: &Url) -> bool {
    let words = if Path::new(command).is_file() { vec![command] } else { command.split_whitespace().collect() };
    let Some((program, arguments)) = words.split_first() else { return false };
    let mut browser = Command::new(program);
    browser.args(arguments.iter().map(|argument| argument.replace("%s", url.as_str())));
    if !arguments.iter().any(|argument| argument.contains("%s")) {
        browser.arg(url.as_str());
    }
    // A host that ends our process group must not close the user's browser with it.
    #[cfg(unix)]
    browser.process_group(0);
    browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
}
