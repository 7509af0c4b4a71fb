//! Commands that reach servers, each through a link of its own.

mod call;
mod lists;
mod status;
mod visit;

use super::manage::JSON;
use super::manage::lookup::{CONFIG, PROJECT_DIR};
use super::{Command, Flag};

pub const COMMANDS: &[Command] = &[status::STATUS, lists::TOOLS, lists::RESOURCES, lists::PROMPTS, call::CALL];

const FLAGS: &[Flag] = &[CONFIG, PROJECT_DIR, JSON];
