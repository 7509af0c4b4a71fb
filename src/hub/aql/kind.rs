//! What a tool does, as far as its definition tells. Doubt means execute, never read.

use heck::ToSnakeCase;

use super::Definition;
use crate::config::Kind;
use crate::jsonrpc::json;

const DELETE: &str = "delete del remove rm rmdir clear drop reset purge destroy erase wipe truncate prune flush evict \
    expunge discard unlink unset unregister deregister uninstall revoke kill terminate forget nuke";
/// What a destructive verb may run into with no break, as in `flushall` and `dropdb`.
const OBJECTS: [&str; 11] = ["all", "db", "database", "table", "tree", "cache", "data", "file", "item", "node", "user"];
const READ: &str = "get list read search find fetch describe show view count lookup inspect retrieve browse introspect";
const CREATE: &str = "create add insert upload register append new";
const UPDATE: &str = "update edit set rename move modify replace write overwrite put save upsert assign unassign \
    toggle enable disable reorder";
const EXECUTE: &str = "execute exec invoke evaluate eval send submit cancel restart resume install apply publish \
    approve reject restore revert increment decrement pop consume acknowledge";
/// Verbs that are nouns as well, and are taken for nouns after a verb that reads, as in `get_merge_request`.
const NOUNS_TOO: [(Kind, &str); 3] = [
    (Kind::Create, "import fork clone copy duplicate make"),
    (Kind::Update, "patch merge change mark archive close reopen lock unlock sort shuffle"),
    (
        Kind::Execute,
        "run start stop trigger call launch deploy build commit push post sync refresh rebuild process share \
         subscribe unsubscribe click press open trash transfer pay buy book schedule generate",
    ),
];
/// Servers call tools read-only that leave their main subject alone, yet write a file or start something.
const SIDE_EFFECTS: &str = "save start stop hide highlight annotate";

/// The kind of the tool with this name and definition, and whether it says that it is destructive.
pub fn of_tool(name: &str, definition: &Definition) -> (Kind, bool) {
    let [read_only, destructive] = json::pick(definition.annotations, ["readOnlyHint", "destructiveHint"]);
    let destructive = destructive == Some("true");
    let words = words(name);
    let by_name = of_words(name, &words);
    let claims_to_read = match read_only {
        Some("true") => true,
        Some("false") => false,
        _ => by_name == Some(Kind::Read),
    };
    let kind = match by_name {
        Some(Kind::Delete) => Kind::Delete,
        _ if claims_to_read && !destructive && !has_side_effect(&words, by_name, definition) => Kind::Read,
        Some(Kind::Create) if destructive => Kind::Update,
        Some(Kind::Read) | None => Kind::Execute,
        Some(kind) => kind,
    };
    (kind, destructive)
}

/// What the verbs in a name say, if it has any that we know.
pub fn of_name(name: &str) -> Option<Kind> {
    of_words(name, &words(name))
}

fn of_words(name: &str, words: &[String]) -> Option<Kind> {
    if words.iter().any(|word| is_destructive(word)) {
        return Some(Kind::Delete);
    }
    let clauses: Vec<_> = words.split(|word| is_in("and or then", word)).map(of_clause).collect();
    clauses.iter().flatten().next()?;
    if clauses == [Some(Kind::Read)] && may_be_object(name, words) {
        return None;
    }
    clauses.into_iter().map(|kind| kind.unwrap_or(Kind::Execute)).reduce(|first, second| match (first, second) {
        (Kind::Read, other) | (other, Kind::Read) => other,
        (Kind::Execute, _) | (_, Kind::Execute) => Kind::Execute,
        _ => first.max(second),
    })
}

fn is_destructive(word: &str) -> bool {
    let singular = word.strip_suffix('s').unwrap_or(word);
    is_in(DELETE, word)
        || OBJECTS.iter().filter_map(|object| singular.strip_suffix(object)).any(|verb| is_in(DELETE, verb))
}

/// Whether its only verb may be the object of one that we do not know: `rotate_list`, but not `repos_list` or `repo.list`.
fn may_be_object(name: &str, words: &[String]) -> bool {
    let [others @ .., before, last] = words else { return false };
    let has_subject = before.ends_with('s') && !before.ends_with("ss") || name.contains(['.', '/', ':']);
    is_in("list read search view count", last)
        && !has_subject
        && !others.iter().chain([before]).any(|it| is_in(READ, it))
}

/// The first verb that changes something, or else one that reads.
fn of_clause(words: &[String]) -> Option<Kind> {
    let verbs = [(Kind::Create, CREATE), (Kind::Update, UPDATE), (Kind::Execute, EXECUTE)];
    let reads_at = words.iter().position(|word| is_in(READ, word));
    let changes = words.iter().enumerate().find_map(|(at, word)| {
        let nouns_too = NOUNS_TOO.iter().filter(|_| reads_at.is_none_or(|reads_at| at < reads_at));
        verbs.iter().chain(nouns_too).find(|(_, list)| is_in(list, word)).map(|(kind, _)| *kind)
    });
    changes.or(reads_at.map(|_| Kind::Read))
}

fn has_side_effect(words: &[String], by_name: Option<Kind>, definition: &Definition) -> bool {
    let description = json::string(definition.description).unwrap_or_default();
    let opening = description.split_whitespace().next().unwrap_or_default().to_lowercase();
    let is_named_so = words.iter().take_while(|word| !is_in(READ, word)).any(|word| is_in(SIDE_EFFECTS, word));
    let is_described_so = is_in(SIDE_EFFECTS, &opening) || (by_name.is_none() && is_in(CREATE, &opening));
    let saves_a_file = definition.properties.to_ascii_lowercase().contains("save")
        && json::members(definition.properties).iter().any(|(name, schema)| is_file_to_save(name, schema));
    is_named_so || is_described_so || saves_a_file
}

fn is_file_to_save(parameter: &str, schema: &str) -> bool {
    let says_save = |description: &str| words(description).iter().any(|word| word == "save");
    words(parameter).iter().any(|word| is_in("file filename path", word))
        && json::text(schema, &["description"]).is_some_and(|description| says_save(&description))
}

/// In lower case, from any naming style.
fn words(name: &str) -> Vec<String> {
    let snake = name.to_snake_case();
    snake.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    // The search is far quicker than the split, and mostly finds nothing.
    list.contains(word) && list.split(' ').any(|known| known == word)
}
