//! One server's tools as the host sees them: filtered, named, and perhaps folded.

mod call;
mod preview;

use std::collections::HashMap;

pub use self::call::{Call, Outcome, Plan, Sequel};
pub use self::preview::{Preview, only_reads};
use super::aql::Operation;
use super::aql::endpoints::{self, Endpoint};
use super::aql::fold::Fold;
use super::aql::native::{Door, Entrance, Native};
use super::aql::trust::{Gate, TOKEN};
use super::item::Item;
use super::names::Namer;
use crate::config::{EndpointMode, Server, Trust};
use crate::jsonrpc::json;

pub struct Tools {
    pub definitions: Vec<String>,
    /// The names of those that are MCP-AQL endpoints.
    pub endpoints: Vec<String>,
    routes: HashMap<String, Route>,
    fold: Option<Fold>,
    native: Option<Native>,
    gate: Gate,
}

enum Route {
    /// With the server's own name, as JSON.
    Plain(String),
    Guarded(Operation),
    Folded(Endpoint),
    Native(Entrance),
}

impl Tools {
    pub fn new(server: &Server) -> Self {
        let (definitions, endpoints, routes) = Default::default();
        let gate = Gate::new(&server.name, server.trust.unwrap_or(Trust::User));
        Self { definitions, endpoints, routes, fold: None, native: None, gate }
    }

    pub fn has(&self, name: &str) -> bool {
        self.routes.contains_key(name)
    }

    /// Takes the server's list. Confirmations that were given still hold.
    pub fn set(&mut self, listed: &[Item], server: &Server, namer: &Namer) {
        (self.definitions, self.endpoints, self.routes, self.fold, self.native) = Default::default();
        let (mut doors, mut tools) = (Vec::new(), Vec::new());
        for tool in listed.iter().filter(|tool| server.tools.allows(&tool.key)) {
            match Door::of(tool, server) {
                Some(door) => doors.push(door),
                None => tools.push(tool),
            }
        }
        match server.endpoint_mode {
            _ if !doors.is_empty() => self.set_native(Native::new(doors, server), &tools, server, namer),
            Some(mode) if !tools.is_empty() => self.set_folded(mode, &tools, server, namer),
            _ => {
                let names = namer.name_all(&tools.iter().map(|tool| tool.key.as_str()).collect::<Vec<_>>());
                let is_guarded = server.direct || server.trust.is_some();
                tools
                    .iter()
                    .zip(names)
                    .for_each(|(tool, name)| self.add_tool(tool, name, is_guarded.then_some(server)));
            }
        }
    }

    fn set_folded(&mut self, mode: EndpointMode, tools: &[&Item], server: &Server, namer: &Namer) {
        let all = endpoints::of_mode(mode);
        self.endpoints = namer.name_all(&all.iter().copied().map(endpoints::suffix).collect::<Vec<_>>());
        self.routes.extend(self.endpoints.iter().cloned().zip(all.into_iter().map(Route::Folded)));
        let operations = tools.iter().map(|tool| Operation::new((*tool).clone(), server)).collect();
        self.definitions = self.fold.insert(Fold::new(operations, mode, self.endpoints.clone())).definitions();
    }

    /// Its own endpoints are shown if they are those of the mode. Its other tools stand beside them.
    fn set_native(&mut self, native: Native, others: &[&Item], server: &Server, namer: &Namer) {
        let has_families = native.doors.iter().any(|door| !door.family.is_empty());
        let mode =
            server.endpoint_mode.unwrap_or(if has_families { EndpointMode::Multi } else { EndpointMode::Unified });
        let fits = |(_, door): &(usize, &Door)| door.family.is_empty() == (mode == EndpointMode::Unified);
        let doors: Vec<_> = native.doors.iter().enumerate().filter(fits).collect();
        let (mut own, entrances): (Vec<&str>, Vec<_>) = if doors.is_empty() {
            endpoints::of_mode(mode).into_iter().map(|it| (endpoints::suffix(it), Entrance::Ours(it))).unzip()
        } else {
            doors.iter().map(|(at, door)| (door.suffix(), Entrance::Door(*at))).unzip()
        };
        // Another tool may be called `read` too.
        let spelled =
            |tool: &&Item| [tool.key.as_str(), if own.contains(&tool.key.as_str()) { "." } else { "" }].concat();
        let others_own: Vec<_> = others.iter().map(spelled).collect();
        own.extend(others_own.iter().map(String::as_str));
        self.endpoints = namer.name_all(&own);
        let other_names = self.endpoints.split_off(entrances.len());

        self.definitions = match doors.is_empty() {
            true => endpoints::native(mode, &self.endpoints),
            false => doors.iter().zip(&self.endpoints).map(|((_, door), name)| door.tool.renamed(name)).collect(),
        };
        self.routes.extend(self.endpoints.iter().cloned().zip(entrances.into_iter().map(Route::Native)));
        others.iter().zip(other_names).for_each(|(tool, name)| self.add_tool(tool, name, Some(server)));
        self.native = Some(native);
    }

    /// `guarded` is the server, if its trust level applies.
    fn add_tool(&mut self, tool: &Item, name: String, guarded: Option<&Server>) {
        let mut definition = tool.renamed(&name);
        let route = match guarded.map(|server| Operation::new(tool.clone(), server)) {
            None => Route::Plain(json::quote(&tool.key)),
            Some(operation) => {
                // A host that checks arguments against a closed schema could never send a token back.
                let is_closed = json::get(&definition, &["inputSchema", "additionalProperties"]) == Some("false");
                if is_closed && operation.destructive && !operation.takes_token && self.gate.may_confirm() {
                    let place = ["inputSchema", "properties", TOKEN];
                    definition = json::splice(&definition, &place, Some(r#"{"type":"string"}"#));
                }
                Route::Guarded(operation)
            }
        };
        self.definitions.push(definition);
        self.routes.insert(name, route);
    }
}
