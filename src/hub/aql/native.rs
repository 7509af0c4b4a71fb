//! A server that speaks MCP-AQL itself: which of its endpoints takes a call, and what kind each operation is.

use std::collections::{BTreeMap, HashMap};

use super::batch::Step;
use super::endpoints::{self, Endpoint};
use super::envelope::{self, Refusal};
use super::trust::Act;
use super::{Definition, INTROSPECT, kind};
use crate::config::{Kind, Server};
use crate::hub::item::Item;
use crate::jsonrpc::{Message, json};

const STEM: &str = "mcp_aql";

pub struct Native {
    pub doors: Vec<Door>,
    overrides: BTreeMap<String, Kind>,
    /// What its `introspect` says of each operation; `None` until it has been asked.
    listed: Option<HashMap<String, Listed>>,
    /// A guess from a verb has proved wrong.
    distrusts_verbs: bool,
}

/// One of the server's own endpoints.
pub struct Door {
    pub tool: Item,
    /// What follows `mcp_aql_`; empty for the one that takes everything.
    pub family: String,
    kind: Option<Kind>,
    says_destructive: bool,
}

struct Listed {
    kind: Option<Kind>,
    family: String,
}

/// Where the host sent a call.
#[derive(Clone, Copy)]
pub enum Entrance {
    /// One of the server's endpoints, by its place in `doors`.
    Door(usize),
    /// An endpoint of the mode that the server lacks.
    Ours(Endpoint),
}

impl Door {
    /// A server that is known to be native may have put a prefix before the usual names.
    pub fn of(tool: &Item, server: &Server) -> Option<Self> {
        let (prefix, rest) = tool.key.split_once(STEM)?;
        let family = if rest.is_empty() { rest } else { rest.strip_prefix('_')? };
        let (by_definition, says_destructive) = kind::of_tool(&tool.key, &Definition::read(&tool.json));
        let kind = kind_named(family).or(Some(by_definition).filter(|kind| matches!(kind, Kind::Read | Kind::Delete)));
        let door = Self { tool: tool.clone(), family: family.to_owned(), kind, says_destructive };
        (prefix.is_empty() || server.direct).then_some(door)
    }

    /// What follows the server's name in the host's name for it.
    pub fn suffix(&self) -> &str {
        if self.family.is_empty() { endpoints::suffix(None) } else { &self.family }
    }
}

impl Native {
    pub fn new(doors: Vec<Door>, server: &Server) -> Self {
        Self { doors, overrides: server.operations.clone(), listed: None, distrusts_verbs: false }
    }

    /// The parameters of a `tools/call` that lists the operations, if these steps cannot be placed without that.
    pub fn lookup_for(&self, entrance: Entrance, steps: &[Step]) -> Option<String> {
        let is_told = matches!(entrance, Entrance::Door(at) if self.doors.get(at).is_some_and(|it| it.kind.is_some()));
        let is_in_doubt = |step: &Step| {
            step.operation != INTROSPECT
                && (self.distrusts_verbs
                    || !(self.overrides.contains_key(&step.operation) || kind::of_name(&step.operation).is_some()))
        };
        if is_told || self.listed.is_some() || !steps.iter().any(is_in_doubt) {
            return None;
        }
        let arguments = r#"{"operation":"introspect","params":{"query":"operations"}}"#;
        Some(json::object([("name", &*json::quote(&self.door_for(INTROSPECT)?.tool.key)), ("arguments", arguments)]))
    }

    /// Takes in a reply to `introspect`. With `is_final`, one that lists nothing still ends the asking.
    pub fn learn(&mut self, reply: &Message, is_final: bool) {
        let entry = |entry: &str| {
            let fields = json::pick(entry, ["name", "element_name", "semantic_category", "endpoint"]);
            let [name, stray_name, category, family] = fields.map(|field| field.and_then(json::string));
            let family = family.unwrap_or_default().to_lowercase();
            let kind = category.and_then(|category| kind_named(&category)).or(kind_named(&family));
            Some((name.or(stray_name)?.into_owned(), Listed { kind, family }))
        };
        let texts = envelope::texts(reply);
        let list = texts.iter().find_map(|text| json::get(text, &["data", "operations"]));
        if list.is_some() || is_final {
            let entries = json::items(list.unwrap_or("[]")).into_iter().filter_map(entry);
            self.listed.get_or_insert_default().extend(entries);
        }
    }

    pub fn unlearn(&mut self) {
        self.listed = None;
    }

    /// Whether the server refused a call unrun because we guessed its endpoint wrongly, and asking can put that right.
    pub fn was_misled(&mut self, reply: &Message) -> bool {
        let is_mismatch = |text: &str| {
            json::get(text, &["success"]) == Some("false")
                && json::get(text, &["error"])
                    .is_some_and(|error| error.contains("ENDPOINT_MISMATCH") || error.contains("must be called via"))
        };
        let misled = envelope::texts(reply).iter().any(|text| is_mismatch(text));
        self.distrusts_verbs |= misled;
        misled
    }

    /// Whether the endpoint for a call through `entrance` is a guess from its verbs.
    pub fn guesses(&self, entrance: Entrance) -> bool {
        matches!(entrance, Entrance::Ours(None)) && self.listed.is_none() && !self.distrusts_verbs
    }

    /// The server's tool for these steps, and what they would do.
    pub fn place<'a>(&'a self, entrance: Entrance, steps: &'a [Step]) -> Result<(&'a str, Vec<Act<'a>>), Refusal> {
        let first = &steps.first().ok_or_else(Refusal::missing_operation)?.operation;
        let door = match entrance {
            Entrance::Door(at) => self.doors.get(at),
            Entrance::Ours(_) => self.door_for(first),
        };
        let door = door.ok_or_else(|| Refusal::unknown_operation(first))?;
        let acts: Vec<_> = steps.iter().map(|step| self.act(step, door)).collect();
        for act in &acts {
            match entrance {
                Entrance::Ours(Some(actual)) if actual != act.kind => {
                    return Err(Refusal::wrong_endpoint(act.operation, act.kind, actual));
                }
                Entrance::Ours(None) if self.door_for(act.operation).is_none_or(|own| own.family != door.family) => {
                    let message =
                        format!("'{first}' and '{}' need a batch each: their endpoints differ", act.operation);
                    return Err(Refusal::new("VALIDATION_ENDPOINT_MISMATCH", message, "{}"));
                }
                _ => {}
            }
        }
        Ok((&door.tool.key, acts))
    }

    /// We do not count on the server to turn away a change that comes in by its endpoint for reading.
    fn act<'a>(&self, step: &'a Step, door: &Door) -> Act<'a> {
        let (by_name, listed) = (kind::of_name(&step.operation), self.listed(&step.operation).and_then(|it| it.kind));
        let kind = match (self.overrides.get(&step.operation), door.kind) {
            (Some(kind), _) => *kind,
            _ if [by_name, listed].contains(&Some(Kind::Delete)) => Kind::Delete,
            (_, Some(Kind::Read)) => listed.or(by_name).unwrap_or(Kind::Read),
            (_, Some(kind)) => kind,
            (_, None) => listed.or(by_name).unwrap_or(Kind::Execute),
        };
        let destructive = kind == Kind::Delete || (door.says_destructive && !matches!(kind, Kind::Read | Kind::Create));
        Act { operation: &step.operation, kind, destructive, params: &step.params }
    }

    fn door_for(&self, operation: &str) -> Option<&Door> {
        let listed = self.listed(operation);
        let kind = listed.and_then(|it| it.kind).or(self.overrides.get(operation).copied());
        let kind = kind.or(kind::of_name(operation)).unwrap_or(Kind::Execute);
        let named = |family: &str| self.doors.iter().find(|door| door.family == family);
        let for_introspect = || named("discover").or(named("query")).filter(|_| operation == INTROSPECT);
        let by_kind = || self.doors.iter().find(|door| door.kind == Some(kind));
        named("")
            .or(listed.and_then(|it| named(&it.family)))
            .or(named(kind.name()))
            .or_else(for_introspect)
            .or_else(by_kind)
    }

    fn listed(&self, operation: &str) -> Option<&Listed> {
        self.listed.as_ref()?.get(operation)
    }
}

pub fn is_introspection(steps: &[Step]) -> bool {
    matches!(steps, [step] if step.operation == INTROSPECT)
}

fn kind_named(name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
}
