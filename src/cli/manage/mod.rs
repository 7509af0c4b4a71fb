//! Commands that show and change the files of servers.

pub mod lookup;

use super::Command;

pub const COMMANDS: &[Command] = &[];
