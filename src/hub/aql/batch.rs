//! The operations in a call to a native server: one, or a batch of them.

use super::envelope::Refusal;
use super::trust::take_token;
use crate::jsonrpc::json;

/// Batches within batches are followed this far, and refused beyond.
const DEEPEST: usize = 4;

#[derive(Default)]
pub struct Batch {
    pub steps: Vec<Step>,
    pub tokens: Vec<String>,
}

pub struct Step {
    pub operation: String,
    /// All that is given with the operation, but for tokens.
    pub params: String,
}

impl Batch {
    /// Also gives the arguments without our own tokens. What could hide an operation from us is refused.
    pub fn read(arguments: &str) -> Result<(Self, String), Refusal> {
        let mut batch = Self::default();
        let arguments = batch.visit(arguments, DEEPEST)?;
        Ok((batch, arguments))
    }

    fn visit(&mut self, call: &str, depth: usize) -> Result<String, Refusal> {
        let members = json::members(call);
        let is_repeated = |name: &str| members.iter().filter(|(key, _)| key == name).count() > 1;
        if depth == 0 || ["operation", "operations", "params"].into_iter().any(is_repeated) {
            return Err(Refusal::new(
                "VALIDATION_INVALID_VALUE",
                "A key is repeated, or batches nest too deeply",
                "{}",
            ));
        }
        let given = json::pick(call, ["operation", "params", "operations"]);
        let [operation, params, operations] = given.map(|value| value.filter(|value| *value != "null"));
        let (mut sent, bare) = self.without_token(call);
        let (sent_params, bare_params) = self.without_token(params.unwrap_or("{}"));
        if let Some(operation) = operation {
            let name =
                json::string(operation).ok_or_else(|| Refusal::invalid_type("operation", "string", operation))?;
            let beside = json::members(&bare).into_iter().filter(|(key, _)| key != "operation" && key != "params");
            let inside = match bare_params.starts_with('{') {
                true => json::members(&bare_params),
                false => vec![("params".into(), bare_params.as_str())],
            };
            self.steps.push(Step { operation: name.into_owned(), params: json::object(beside.chain(inside)) });
        }
        if let Some(operations) = operations {
            if !operations.starts_with('[') {
                return Err(Refusal::invalid_type("operations", "array", operations));
            }
            sent = self.visit_all(sent, depth)?;
        }
        // Some servers take a batch as the parameter of an operation.
        let sent_params = self.visit_all(sent_params, depth)?;
        let is_changed = params.is_some_and(|params| params != sent_params);
        Ok(if is_changed { json::splice(&sent, &["params"], Some(&sent_params)) } else { sent })
    }

    /// Visits the `operations` of an object.
    fn visit_all(&mut self, holder: String, depth: usize) -> Result<String, Refusal> {
        let calls = json::items(json::get(&holder, &["operations"]).unwrap_or("[]"));
        let visited = calls.iter().map(|call| self.visit(call, depth - 1)).collect::<Result<Vec<_>, _>>()?;
        Ok(if visited == calls { holder } else { json::splice(&holder, &["operations"], Some(&json::array(visited))) })
    }

    /// An object as the server gets it, and with no token at all.
    fn without_token(&mut self, object: &str) -> (String, String) {
        match take_token(object, &mut self.tokens) {
            Some((bare, true)) => (bare.clone(), bare),
            Some((bare, false)) => (object.to_owned(), bare),
            None => (object.to_owned(), object.to_owned()),
        }
    }
}
