//! `install`, `uninstall` and `doctor`: from a download to a host that works.

mod binary;
mod choose;
mod doctor;
mod install;
mod launch;
mod remember;
mod uninstall;

use super::Command;

pub const COMMANDS: &[Command] = &[install::COMMAND, uninstall::COMMAND, doctor::COMMAND];
