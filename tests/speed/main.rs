//! `cargo bench [-- SECTION...]` measures the real binary from outside, and prints the tables of docs/performance.md.

mod answers;
mod floor;
mod growth;
#[path = "../demo/host.rs"]
mod host;
mod measure;
mod paths;
mod peers;
mod server;
mod session;
#[path = "../demo/stand_in.rs"]
mod stand_in;
mod usage;

use anyhow::{Context, Result, ensure};

use session::Rig;

type Section = fn(&Rig) -> Result<()>;

const SECTIONS: &[(&str, Section)] = &[
    ("floor", floor::calls),
    ("peers", peers::compare),
    ("paths", paths::compare),
    ("messages", growth::messages),
    ("lists", growth::lists),
    ("commands", growth::commands),
    ("idle", paths::idle),
];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--stdio-server"] => answers::serve_stdio(7),
        ["--floor", address, style] => floor::relay(address, style),
        [ref sections @ .., "--bench"] => bench(sections),
        // `cargo test --all-targets` runs this program too, without that flag.
        _ => Ok(()),
    }
}

fn bench(wanted: &[&str]) -> Result<()> {
    let names: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
    ensure!(wanted.iter().all(|name| names.contains(name)), "the sections are: {}", names.join(", "));

    let rig = Rig { binary: host::binary(&[])?, server: server::Server::start()? };
    for (name, section) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
        println!("\n### {name}");
        section(&rig).with_context(|| format!("in the section {name}"))?;
    }
    Ok(())
}
