//! What `serve` would make of a server's tools, for the commands that reach a server by themselves.

use super::Tools;
use crate::config::{EndpointMode, Kind, Server};
use crate::hub::aql::Operation;
use crate::hub::aql::batch::Batch;
use crate::hub::aql::native::{Door, Entrance, Native};
use crate::hub::item::Item;
use crate::hub::names::Namer;
use crate::jsonrpc::json;

/// What folding makes of a server's tools. Sizes are bytes of JSON.
pub struct Preview {
    /// By the server's own names.
    pub kinds: Vec<(String, Kind)>,
    pub before: usize,
    pub multi: usize,
    pub unified: usize,
}

impl Preview {
    /// `definitions` are as the server lists them, less those that are filtered out.
    pub fn of(server: &Server, definitions: &[String]) -> Self {
        let listed: Vec<_> = parse(definitions).collect();
        let size = |mode| {
            let (server, mut tools) = (Server { endpoint_mode: Some(mode), ..server.clone() }, Tools::new(server));
            Namer::for_all(&[&server.name]).iter().for_each(|namer| tools.set(&listed, &server, namer));
            json::array(&tools.definitions).len()
        };
        Self {
            kinds: listed.iter().map(|tool| (tool.key.clone(), Operation::new(tool.clone(), server).kind)).collect(),
            before: json::array(listed.iter().map(|tool| &tool.json)).len(),
            multi: size(EndpointMode::Multi),
            unified: size(EndpointMode::Unified),
        }
    }
}

/// Whether this call is a read. At a native server's endpoint, that depends on the operations in its arguments.
pub fn only_reads(server: &Server, definitions: &[String], tool: &str, arguments: &str) -> bool {
    let Some(tool) = parse(definitions).find(|listed| listed.key == tool) else { return false };
    let Some(door) = Door::of(&tool, server) else { return Operation::new(tool, server).kind == Kind::Read };
    let Ok((batch, _)) = Batch::read(arguments) else { return false };
    let native = Native::new(vec![door], server);
    native.place(Entrance::Door(0), &batch.steps).is_ok_and(|(_, acts)| acts.iter().all(|act| act.kind == Kind::Read))
}

fn parse(definitions: &[String]) -> impl Iterator<Item = Item> {
    definitions.iter().filter_map(|definition| Item::parse(definition, "name"))
}
