//! `--help`, made from the tables of commands and options.

use super::{Command, PROGRAM, commands, print};
use crate::settings::URL_VARIABLE;
use crate::state::HOME_VARIABLE;

pub fn page(command: &Command) -> String {
    let invocation: Vec<_> = [PROGRAM, command.name, command.usage].into_iter().filter(|s| !s.is_empty()).collect();
    let mut page = format!("{}\n\nUsage: {}\n", command.about, invocation.join(" "));
    let mut options: Vec<_> = command.flags.iter().map(|flag| option(None, flag.name, flag.value, flag.help)).collect();
    options.extend(command.specs().map(|spec| option(spec.short, spec.flag, spec.value, spec.help)));
    options.push(option(Some('h'), "help", None, "Show this help"));
    if !command.name.is_empty() {
        return page + &section("Options", options);
    }
    options.push(option(Some('v'), "version", None, "Show the version"));
    page += &format!("       {PROGRAM} COMMAND [--help]\n");
    page += &section("Options", options);
    page += &section("Commands", commands().map(|command| row(command.name, command.about)).collect());
    let variables = [(URL_VARIABLE, "The server, if there is no --url"), (HOME_VARIABLE, "The folder for our files")];
    page + &section("Environment", variables.map(|(name, help)| row(name, help)).into())
}

fn option(short: Option<char>, flag: &str, value: Option<&str>, help: &str) -> Vec<String> {
    let short = short.map_or("    ".to_owned(), |letter| format!("-{letter}, "));
    row(format!("{short}--{flag} {}", value.unwrap_or_default()).trim_end(), help)
}

fn row(name: &str, help: &str) -> Vec<String> {
    vec![format!("  {name}"), help.to_owned()]
}

fn section(title: &str, rows: Vec<Vec<String>>) -> String {
    format!("\n{title}:\n{}", print::aligned(&rows))
}
