//! An ordinary server behind endpoints: from `{operation, params}` to a call of one of its tools.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::endpoints::{self, Endpoint};
use super::envelope::{self, Refusal};
use super::{INTROSPECT, Operation, introspect};
use crate::config::{EndpointMode, Kind};
use crate::jsonrpc::json;

pub struct Fold {
    pub(super) operations: Vec<Operation>,
    pub(super) mode: EndpointMode,
    /// The host's names for the mode's endpoints.
    names: Vec<String>,
    by_name: HashMap<String, usize>,
}

pub enum Unfolded<'a> {
    /// The result of `introspect`.
    Answer(String),
    /// With the tool's arguments.
    Call(&'a Operation, Cow<'a, str>),
}

impl Fold {
    pub fn new(operations: Vec<Operation>, mode: EndpointMode, names: Vec<String>) -> Self {
        let by_name = operations.iter().enumerate().map(|(at, operation)| (operation.tool.key.clone(), at)).collect();
        Self { operations, mode, names, by_name }
    }

    pub fn definitions(&self) -> Vec<String> {
        endpoints::folded(self.mode, &self.names, &self.operations)
    }

    pub fn unfold<'a>(&'a self, endpoint: Endpoint, arguments: &'a str) -> Result<Unfolded<'a>, Refusal> {
        let (name, params) = split(arguments)?;
        let require = |kind| match endpoint {
            Some(actual) if actual != kind => Err(Refusal::wrong_endpoint(&name, kind, actual)),
            _ => Ok(()),
        };
        let operation = self.find(&name);
        // A server's own tool of that name gets what is not a query of MCP-AQL's.
        if name == INTROSPECT && (operation.is_none() || introspect::is_query(&params)) {
            require(Kind::Read)?;
            return Ok(Unfolded::Answer(envelope::success(&introspect::answer(self, &params)?)));
        }
        let operation = operation.ok_or_else(|| Refusal::unknown_operation(&name))?;
        require(operation.kind)?;
        check_required(operation, &params)?;
        Ok(Unfolded::Call(operation, params))
    }

    pub(super) fn find(&self, name: &str) -> Option<&Operation> {
        self.operations.get(*self.by_name.get(name)?)
    }

    /// The host's name for the endpoint that takes this kind.
    pub(super) fn tool_for(&self, kind: Kind) -> &str {
        let at = endpoints::of_mode(self.mode).iter().position(|endpoint| *endpoint == Some(kind));
        self.names.get(at.unwrap_or(0)).map_or("", String::as_str)
    }
}

/// The operation and its parameters, which may also stand beside `params`.
fn split(arguments: &str) -> Result<(Cow<'_, str>, Cow<'_, str>), Refusal> {
    let (mut operation, mut params, mut beside) = (None, "{}", Vec::new());
    for (key, value) in json::members(arguments) {
        match (key.as_ref(), value) {
            ("operation" | "params", "null") => {}
            ("operation", _) => operation = Some(value),
            ("params", _) => params = value,
            _ => beside.push((key, value)),
        }
    }
    let operation = operation.ok_or_else(Refusal::missing_operation)?;
    let name = json::string(operation).ok_or_else(|| Refusal::invalid_type("operation", "string", operation))?;
    if !params.starts_with('{') {
        return Err(Refusal::invalid_type("params", "object", params));
    }
    if beside.is_empty() {
        return Ok((name, params.into()));
    }
    let inside = json::members(params);
    let given: HashSet<_> = inside.iter().map(|(key, _)| key.clone()).collect();
    beside.retain(|(key, _)| !given.contains(key));
    Ok((name, json::object(inside.into_iter().chain(beside)).into()))
}

/// The refusal brings the schema, which spares the model an `introspect`.
fn check_required(operation: &Operation, params: &str) -> Result<(), Refusal> {
    if operation.required.is_empty() {
        return Ok(());
    }
    let given = json::members(params);
    let Some(missing) = operation.required.iter().find(|name| !given.iter().any(|(key, _)| key == *name)) else {
        return Ok(());
    };
    let [parameter, name] = [missing, &operation.tool.key].map(|text| json::quote(text));
    let details =
        json::object([("param_name", &*parameter), ("operation", &name), ("inputSchema", operation.schema())]);
    Err(Refusal::new("VALIDATION_MISSING_PARAM", format!("Missing required parameter '{missing}'"), details))
}
