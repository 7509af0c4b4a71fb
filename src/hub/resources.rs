//! Which server a URI belongs to. URIs pass unchanged, unless two servers list the same one.

use std::collections::{HashMap, HashSet};

use wildmatch::WildMatch;

use super::member::Member;
use super::outbox::Key;
use crate::jsonrpc::{Message, json};
use crate::link::List;

/// Followed by a server's label, a slash, and that server's own URI.
const ALIAS: &str = concat!(env!("CARGO_PKG_NAME"), "://");
/// Beyond this many, mentions are forgotten, and their servers are found by asking.
const MOST_MENTIONS: usize = 10_000;
const LONGEST_MENTION: usize = 2048;

#[derive(Default)]
pub struct Resources {
    /// The server that last passed each URI to the host, other than in a list.
    mentions: HashMap<String, Key>,
    /// By the host's URI: the server's name, and its own URI.
    subscriptions: HashMap<String, (String, String)>,
}

/// A request about a URI, on its way through the servers that may have it.
pub struct Search {
    /// With the server's own URI.
    pub request: Message,
    /// As the host wrote it.
    uri: String,
    own_uri: String,
    /// The most likely last.
    pub candidates: Vec<Key>,
    /// Its server is known, and not guessed.
    pub is_certain: bool,
    pub first_error: Option<Message>,
}

impl Resources {
    /// The entries of the host's list of resources or templates.
    pub fn list(&mut self, list: List, members: &[Member]) -> Vec<String> {
        let (mut seen, mut entries) = (HashSet::new(), Vec::new());
        for member in members.iter().filter(|member| member.is_shown()) {
            for item in member.items(list) {
                self.mentions.remove(&item.key);
                entries.push(match seen.insert(&item.key) && !item.key.starts_with(ALIAS) {
                    true => item.json.to_string(),
                    false => item.renamed(&format!("{ALIAS}{}/{}", member.namer.label(), item.key)),
                });
            }
        }
        entries
    }

    /// For a request with a URI at this path in its parameters.
    pub fn search(&self, request: &Message, path: &[&str], members: &[Member]) -> Option<Search> {
        let uri = request.param_text(path)?.into_owned();
        let aliased = uri.strip_prefix(ALIAS).and_then(|rest| rest.split_once('/')).and_then(|(label, own_uri)| {
            Some((members.iter().find(|member| member.namer.label() == label)?.key, own_uri))
        });
        let (request, own_uri, owner) = match aliased {
            Some((key, own_uri)) => {
                let request = request.with(&[&["params"], path].concat(), Some(&json::quote(own_uri)));
                (request, own_uri.to_owned(), Some(key))
            }
            None => (request.clone(), uri.clone(), self.owner(request, &uri, members)),
        };
        let candidates = owner.map_or_else(|| candidates(&uri, members), |key| vec![key]);
        Some(Search { request, uri, own_uri, candidates, is_certain: owner.is_some(), first_error: None })
    }

    /// The reply as the host gets it, once `member` has answered a search with a result.
    pub fn found(&mut self, search: Search, member: &Member, reply: Message) -> Message {
        let Search { request, uri, own_uri, .. } = search;
        if request.is("resources/subscribe") {
            self.subscriptions.insert(uri, (member.server.name.clone(), own_uri));
            return reply;
        }
        if request.is("resources/unsubscribe") {
            self.subscriptions.remove(&uri);
            return reply;
        }
        let contents = reply.result().and_then(|result| json::get(result, &["contents"]));
        let Some(contents) = contents.map(json::items) else { return reply };
        if uri == own_uri {
            contents.iter().for_each(|content| self.note_block(content, member.key));
            return reply;
        }
        let respell = |content: &&str| match json::text(content, &["uri"]).is_some_and(|it| it == own_uri) {
            true => json::splice(content, &["uri"], Some(&json::quote(&uri))),
            false => (*content).to_owned(),
        };
        reply.with(&["result", "contents"], Some(&json::array(contents.iter().map(respell))))
    }

    /// Notes the resources that the result of a tool or a prompt links to or embeds.
    pub fn note_result(&mut self, reply: &Message, key: Key) {
        let mentions_any = |result: &&str| memchr::memmem::find(result.as_bytes(), br#""uri""#).is_some();
        let Some(result) = reply.result().filter(mentions_any) else { return };
        let [blocks, messages] = json::pick(result, ["content", "messages"]).map(|it| json::items(it.unwrap_or("[]")));
        let in_messages = messages.into_iter().filter_map(|message| json::get(message, &["content"]));
        blocks.into_iter().chain(in_messages).for_each(|block| self.note_block(block, key));
    }

    /// A server's `notifications/resources/updated`, under each URI by which the host has subscribed.
    pub fn updated(&self, notice: Message, member: &Member) -> Vec<Message> {
        let own_uri = notice.param_text(&["uri"]).unwrap_or_default();
        let uris = self.subscriptions.iter().filter(|(_, (name, own))| *name == member.server.name && *own == own_uri);
        let notices: Vec<_> = uris.map(|(uri, _)| notice.with(&["params", "uri"], Some(&json::quote(uri)))).collect();
        if notices.is_empty() { vec![notice] } else { notices }
    }

    /// A server's own URIs that the host has subscribed to.
    pub fn subscribed<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a str> {
        self.subscriptions.values().filter(move |(name, _)| name == server).map(|(_, uri)| uri.as_str())
    }

    fn note_block(&mut self, block: &str, key: Key) {
        let uri = json::text(block, &["uri"]).or_else(|| json::text(block, &["resource", "uri"]));
        if self.mentions.len() == MOST_MENTIONS {
            self.mentions.clear();
        }
        self.mentions.extend(uri.filter(|uri| uri.len() <= LONGEST_MENTION).map(|uri| (uri.into_owned(), key)));
    }

    fn owner(&self, request: &Message, uri: &str, members: &[Member]) -> Option<Key> {
        let subscriber = self.subscriptions.get(uri).filter(|_| request.is("resources/unsubscribe"));
        let lists = |member: &Member, list| member.items(list).iter().any(|item| item.key == uri);
        let shown = || members.iter().filter(|member| member.is_shown());
        let owner = (members.iter().find(|member| subscriber.is_some_and(|(name, _)| *name == member.server.name)))
            .or_else(|| members.iter().find(|member| self.mentions.get(uri) == Some(&member.key)))
            .or_else(|| shown().chain(members).find(|it| lists(it, List::Resources) || lists(it, List::Templates)));
        owner.map(|owner| owner.key)
    }
}

/// All that have resources, the most likely last.
fn candidates(uri: &str, members: &[Member]) -> Vec<Key> {
    let mut candidates: Vec<_> = members.iter().filter(|it| it.is_shown() && it.has_capability("resources")).collect();
    candidates.sort_by_cached_key(|member| {
        let has_template = member.items(List::Templates).iter().any(|template| fits(&template.key, uri));
        let has_scheme = member.items(List::Resources).iter().any(|item| scheme(&item.key) == scheme(uri));
        (!has_template, !has_scheme, !member.is_ready)
    });
    candidates.iter().rev().map(|member| member.key).collect()
}

/// Loosely: any text may stand for an expression.
fn fits(template: &str, uri: &str) -> bool {
    let literals: Vec<_> = template.split(['{', '}']).step_by(2).collect();
    WildMatch::new(&literals.join("*")).matches(uri)
}

fn scheme(uri: &str) -> Option<&str> {
    uri.split(':').next()
}
