//! The definitions of the endpoints. Every word in them costs context in every conversation.

use serde_json::json;

use super::Operation;
use crate::config::{EndpointMode, Kind};

/// The endpoint for one kind, or with `None` the one for all.
pub type Endpoint = Option<Kind>;

const HOW: &str = r#"Operation "introspect" lists all; with params {"name":OP} it describes one."#;

pub fn of_mode(mode: EndpointMode) -> Vec<Endpoint> {
    match mode {
        EndpointMode::Multi => Kind::ALL.map(Some).into(),
        EndpointMode::Unified => vec![None],
    }
}

/// What follows the server's name.
pub fn suffix(endpoint: Endpoint) -> &'static str {
    endpoint.map_or("aql", Kind::name)
}

/// The definitions for a folded server. `names` are those of [`of_mode`]'s endpoints.
pub fn folded(mode: EndpointMode, names: &[String], operations: &[Operation]) -> Vec<String> {
    let endpoints = of_mode(mode);
    let at = |endpoint: Endpoint| operations.iter().filter(move |it| endpoint.is_none_or(|kind| kind == it.kind));
    let groups: Vec<Vec<_>> = endpoints.iter().map(|endpoint| at(*endpoint).collect()).collect();
    let reader = reader(mode, names);
    let define = |((endpoint, name), (group, listed)): ((&Endpoint, &String), (&Vec<&Operation>, String))| {
        let read_only = endpoint.map_or(group.iter().all(|it| it.kind == Kind::Read), |kind| kind == Kind::Read);
        let destructive = !(read_only || *endpoint == Some(Kind::Create)) || group.iter().any(|it| it.destructive);
        definition(name, *endpoint, &listed, reader, read_only, destructive)
    };
    let lists = list_within(budget(mode, operations), &groups);
    endpoints.iter().zip(names).zip(groups.iter().zip(lists)).map(define).collect()
}

/// The definitions for a native server that has the other mode's endpoints.
pub fn native(mode: EndpointMode, names: &[String]) -> Vec<String> {
    let define = |(endpoint, name): (Endpoint, &String)| {
        let destructive = !matches!(endpoint, Some(Kind::Read | Kind::Create));
        definition(name, endpoint, "", reader(mode, names), endpoint == Some(Kind::Read), destructive)
    };
    of_mode(mode).into_iter().zip(names).map(define).collect()
}

/// The name of the endpoint that takes `introspect`.
fn reader(mode: EndpointMode, names: &[String]) -> &str {
    let at = of_mode(mode).iter().position(|endpoint| *endpoint == Some(Kind::Read));
    names.get(at.unwrap_or(0)).map_or("", String::as_str)
}

fn definition(
    name: &str,
    endpoint: Endpoint,
    listed: &str,
    reader: &str,
    read_only: bool,
    destructive: bool,
) -> String {
    let title = match endpoint {
        Some(kind) => format!("{} operations", heck::AsTitleCase(kind.name())),
        None => "Operations".to_owned(),
    };
    let how = if name == reader { HOW.to_owned() } else { format!("See introspect on {reader}.") };
    let colon = if listed.is_empty() { "" } else { ": " };
    let properties =
        json!({"operation": {"type": "string"}, "params": {"type": "object", "additionalProperties": true}});
    let definition = json!({
        "name": name,
        "description": format!("{title}{colon}{listed}. {how}"),
        "inputSchema": {"type": "object", "properties": properties, "required": ["operation"]},
        "annotations": {"readOnlyHint": read_only, "destructiveHint": destructive},
    });
    definition.to_string()
}

/// The bytes for naming operations: a share of what the tools would have cost.
fn budget(mode: EndpointMode, operations: &[Operation]) -> usize {
    let unfolded: usize = operations.iter().map(|operation| operation.tool.json.len()).sum();
    match mode {
        EndpointMode::Multi => (unfolded / 32).clamp(500, 2000),
        EndpointMode::Unified => (unfolded / 100).clamp(240, 800),
    }
}

/// Lists each group: with required parameters if all of that fits, else as many names as fit, taken in turns.
fn list_within(budget: usize, groups: &[Vec<&Operation>]) -> Vec<String> {
    let signature = |it: &&Operation| match it.required.as_slice() {
        [] => it.tool.key.clone(),
        required => format!("{}({})", it.tool.key, required.join(",")),
    };
    let full: Vec<_> = groups.iter().map(|group| group.iter().map(signature).collect::<Vec<_>>()).collect();
    let fits = full.iter().flatten().map(|text| text.len() + 2).sum::<usize>() <= budget;
    let mut lists = if fits { full } else { vec![Vec::new(); groups.len()] };
    let mut room = if fits { 0 } else { budget };
    for turn in 0..groups.iter().map(Vec::len).max().unwrap_or(0) {
        for (list, name) in
            lists.iter_mut().zip(groups).filter_map(|(list, all)| Some((list, &all.get(turn)?.tool.key)))
        {
            if let Some(left) = room.checked_sub(name.len() + 2) {
                room = left;
                list.push(name.clone());
            }
        }
    }
    let join = |(mut list, group): (Vec<String>, &Vec<&Operation>)| {
        let left_out = group.len() - list.len();
        list.extend((left_out > 0).then(|| format!("{left_out} more")));
        if list.is_empty() { "none".to_owned() } else { list.join(", ") }
    };
    lists.into_iter().zip(groups).map(join).collect()
}
