//! `introspect` for a folded server: its operations in brief, or one of them in full.

use serde_json::{Value, json};

use super::envelope::Refusal;
use super::fold::Fold;
use super::{INTROSPECT, Operation};
use crate::config::{EndpointMode, Kind};
use crate::hub::item::Item;
use crate::jsonrpc::json;

const OWN_DEFINITION: &str = r#"{"name":"introspect","description":"Lists the operations, or describes one.",
"inputSchema":{"type":"object","properties":{"query":{"type":"string","enum":["operations","types"],
"default":"operations"},"name":{"type":"string","description":"The operation or type to describe"}}}}"#;
/// The keywords of a schema that a parameter's summary has too.
const CONSTRAINTS: [&str; 10] =
    ["description", "default", "enum", "minimum", "maximum", "minLength", "maxLength", "pattern", "format", "items"];
/// In characters.
const BRIEF: usize = 120;

pub fn is_query(params: &str) -> bool {
    matches!(json::text(params, &["query"]).as_deref(), Some("operations" | "types"))
}

/// The `data` of the reply.
pub fn answer(fold: &Fold, params: &str) -> Result<String, Refusal> {
    let text = |key| {
        let value = json::get(params, &[key]).filter(|value| !matches!(*value, "null" | r#""""#));
        value.map(|value| json::string(value).ok_or_else(|| Refusal::invalid_type(key, "string", value))).transpose()
    };
    let own = Item::parse(OWN_DEFINITION, "name").filter(|_| fold.find(INTROSPECT).is_none()).map(|tool| Operation {
        tool,
        kind: Kind::Read,
        destructive: false,
        takes_token: false,
        required: Vec::new(),
    });
    let mut all = fold.operations.iter().chain(&own);
    Ok(match (text("query")?.as_deref().unwrap_or("operations"), text("name")?) {
        ("operations", None) => {
            let mode = if fold.mode == EndpointMode::Multi { "semantic" } else { "single" };
            let capabilities = json!({"batch": false, "confirmation": true});
            let protocol = json!({"version": "1.0.0-draft", "mode": mode, "capabilities": capabilities});
            json!({"_protocol": protocol, "operations": all.map(summary).collect::<Vec<_>>()}).to_string()
        }
        ("operations", Some(name)) => {
            let found = all.find(|operation| operation.tool.key == name);
            json::object([("operation", found.map_or("null".to_owned(), |operation| details(fold, operation)))])
        }
        ("types", None) => json!({"types": [category_type()]}).to_string(),
        ("types", Some(name)) => json!({"type": Some(category_type()).filter(|it| it["name"] == *name)}).to_string(),
        _ => {
            let message = "Parameter 'query' must be 'operations' or 'types'";
            return Err(Refusal::new("VALIDATION_INVALID_VALUE", message, json!({"param_name": "query"})));
        }
    })
}

fn summary(operation: &Operation) -> Value {
    let description = json::text(&operation.tool.json, &["description"]).unwrap_or_default();
    let line = description.trim().lines().next().unwrap_or_default();
    let sentence = line.split_inclusive(". ").next().unwrap_or_default().trim_end();
    json!({
        "name": operation.tool.key,
        "semantic_category": operation.kind.name().to_uppercase(),
        "endpoint": operation.kind.name(),
        "description": sentence.chars().take(BRIEF).collect::<String>(),
    })
}

/// The specification's fields, and then the tool's whole definition, so that nothing is lost.
fn details(fold: &Fold, operation: &Operation) -> String {
    let mut head = summary(operation);
    head["mcpTool"] = fold.tool_for(operation.kind).into();
    head["permissions"] = json!({"readOnly": operation.kind == Kind::Read, "destructive": operation.destructive});
    let head = head.to_string();
    let properties = json::members(json::get(operation.schema(), &["properties"]).unwrap_or("{}"));
    let parameters = json::array(properties.iter().map(|(name, schema)| parameter(operation, name, schema)));

    let mut fields = json::members(&head);
    fields.push(("parameters".into(), &parameters));
    let mut definition = json::members(&operation.tool.json);
    if let Some(at) = definition.iter().position(|(key, _)| key == "description") {
        fields.retain(|(key, _)| key != "description");
        fields.insert(1, definition.remove(at));
    }
    definition.retain(|(key, _)| !fields.iter().any(|(taken, _)| taken == key));
    json::object(fields.into_iter().chain(definition))
}

fn parameter(operation: &Operation, name: &str, schema: &str) -> String {
    let declared = json::get(schema, &["type"]).unwrap_or(r#""any""#);
    let types: Vec<_> = json::items(declared).into_iter().chain([declared]).filter_map(json::string).collect();
    let required = operation.required.iter().any(|required| required == name);
    let head =
        [("name", json::quote(name)), ("type", json::quote(&types.join(" | "))), ("required", required.to_string())];
    let constraints = CONSTRAINTS.into_iter().zip(json::pick(schema, CONSTRAINTS));
    json::object(head.into_iter().chain(constraints.filter_map(|(key, value)| Some((key, value?.to_owned())))))
}

fn category_type() -> Value {
    let values = Kind::ALL.map(|kind| kind.name().to_uppercase());
    json!({"name": "SemanticCategory", "kind": "enum", "description": "What an operation does", "values": values})
}
