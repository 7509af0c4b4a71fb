//! Arguments as plain values; commands give them meaning.

use std::ffi::OsString;

use anyhow::{Result, anyhow, bail};
use lexopt::{Arg, Parser, ValueExt};

use super::{Command, Options, PROGRAM, bridge, commands, usage};
use crate::settings::variables::Variables;
use crate::settings::{Given, OPTIONS, Role, Settings, Spec};

pub enum Parsed {
    Run(&'static Command, Args),
    Help(&'static Command),
    Version,
}

#[derive(Default)]
pub struct Args {
    /// What is not a flag, before any `--`.
    pub words: Vec<String>,
    /// What follows `--`.
    pub rest: Vec<String>,
    /// Rows of the table of options.
    pub given: Given,
    flags: Vec<(&'static str, String)>,
}

impl Args {
    /// The value of one of the command's own flags.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.flags.iter().rev().find(|(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    /// Every value of one of the command's own flags, in order.
    pub fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }

    /// The word at `index`, which the usage line calls `name`.
    pub fn word(&self, index: usize, name: &str) -> Result<&str> {
        self.words.get(index).map(String::as_str).ok_or_else(|| usage(format!("{name} is missing; see --help")))
    }

    /// Refuses words beyond the first `count`.
    pub fn at_most(&self, count: usize) -> Result<()> {
        let extra = self.words.iter().skip(count).chain(&self.rest).next();
        match extra {
            None => Ok(()),
            // It may be the secret half of that header.
            Some(_) if self.given.get("header").is_some() => {
                Err(usage("unexpected argument; put a header in quotes, as in 'Name: value'"))
            }
            Some(word) => Err(usage(format!(
                "unexpected argument '{}'; see --help",
                word.split([':', '=', '?']).next().unwrap_or_default()
            ))),
        }
    }

    pub fn settings(&self) -> Result<Settings> {
        self.given.resolve(&Variables::default()).map_err(usage)
    }
}

impl Command {
    pub(super) fn specs(&self) -> impl Iterator<Item = &'static Spec> {
        OPTIONS.iter().filter(|spec| match self.options {
            Options::None => false,
            Options::Process => spec.role == Role::Process,
            Options::Server => spec.role != Role::Process,
            Options::All => true,
        })
    }
}

pub fn parse(mut arguments: Vec<OsString>) -> Result<Parsed> {
    let name = arguments.first().and_then(|word| word.to_str()).filter(|word| !word.starts_with('-'));
    let command = match name {
        Some("help") => {
            let topic = arguments.get(1).map(|name| find_command(&name.to_string_lossy())).transpose()?;
            return Ok(Parsed::Help(topic.unwrap_or(&bridge::COMMAND)));
        }
        Some(name) => find_command(name)?,
        None => &bridge::COMMAND,
    };
    arguments.drain(..usize::from(name.is_some()));

    let mut parser = Parser::from_args(arguments);
    let mut args = Args::default();
    loop {
        if let Some(mut raw) = parser.try_raw_args()
            && raw.next_if(|word| word == "--").is_some()
        {
            args.rest = raw.map(ValueExt::string).collect::<Result<_, _>>()?;
        }
        let flag = match parser.next()? {
            None => return Ok(Parsed::Run(command, args)),
            Some(Arg::Short('h') | Arg::Long("help")) => return Ok(Parsed::Help(command)),
            Some(Arg::Short('v') | Arg::Long("version")) => return Ok(Parsed::Version),
            Some(Arg::Value(word)) => {
                args.words.push(word.string()?);
                continue;
            }
            Some(Arg::Long(flag)) => flag.to_owned(),
            Some(Arg::Short(letter)) => match command.specs().find(|spec| spec.short == Some(letter)) {
                Some(spec) => spec.flag.to_owned(),
                None => bail!("unknown option -{letter}; see --help"),
            },
        };
        read_flag(command, &flag, &mut parser, &mut args)?;
    }
}

fn read_flag(command: &'static Command, flag: &str, parser: &mut Parser, args: &mut Args) -> Result<()> {
    let mut value = |name: Option<&str>| name.map_or(Ok("true".to_owned()), |_| parser.value()?.string());
    if let Some(own) = command.flags.iter().find(|own| own.name == flag) {
        args.flags.push((own.name, value(own.value)?));
    } else if let Some(spec) = command.specs().find(|spec| spec.flag == flag) {
        args.given.0.push((spec, value(spec.value)?));
    } else {
        let known = command.flags.iter().map(|own| own.name).chain(command.specs().map(|spec| spec.flag));
        bail!("unknown option --{flag}; {}", hint(flag, known, "--"));
    }
    Ok(())
}

fn find_command(name: &str) -> Result<&'static Command> {
    commands().find(|command| command.name == name).ok_or_else(|| {
        if name.contains([':', '/', '.']) {
            return anyhow!("a URL goes after --url, as in: {PROGRAM} --url URL");
        }
        anyhow!("unknown command '{name}'; {}", hint(name, commands().map(|command| command.name), ""))
    })
}

fn hint<'a>(typed: &str, known: impl Iterator<Item = &'a str>, prefix: &str) -> String {
    let nearest = known.map(|name| (strsim::damerau_levenshtein(&typed.to_lowercase(), name), name)).min();
    match nearest {
        Some((distance, name)) if distance <= 2 => format!("did you mean '{prefix}{name}'?"),
        _ => "see --help".to_owned(),
    }
}
