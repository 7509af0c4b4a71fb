//! One server of the hub: what it offers, and what it has yet to answer.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;
use tracing::{Span, error_span, warn};

use super::item::Item;
use super::names::Namer;
use super::outbox::{Key, Outbox};
use super::resources::Search;
use super::tools::{Sequel, Tools};
use crate::config::Server;
use crate::jsonrpc::{Id, Message, code, json};
use crate::link::List;

/// How long the host's list waits for a server that is asked again, or that was added later.
pub const SHORT_PATIENCE: Duration = Duration::from_secs(1);

pub struct Member {
    pub key: Key,
    pub server: Server,
    pub span: Span,
    pub namer: Namer,
    pub tools: Tools,
    /// The host's name for each prompt, in the order of the list.
    pub prompts: Vec<String>,
    /// The result of its handshake, real or remembered.
    pub greeting: Option<String>,
    /// Until when the host's lists wait for that.
    pub greeting_due: Option<Instant>,
    /// Until when its calls wait for a native server's list of operations.
    pub lookup_due: Option<Instant>,
    /// It has made a handshake in this run.
    pub is_ready: bool,
    pub presence: Presence,
    pub pending: HashMap<Id, Pending>,
    lists: [Listing; 4],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// Or not tried yet.
    Up,
    /// It counts as gone from then on, unless it is back.
    Failing(Instant),
    Gone,
}

/// What a request to the server was for.
pub enum Pending {
    Greeting,
    Page(List),
    Lookup,
    Call(Sequel),
    Prompt,
    Completion,
    Resource(Search),
}

#[derive(Default)]
struct Listing {
    items: Vec<Item>,
    fetch: Option<Fetch>,
}

/// A list on its way in, page by page.
struct Fetch {
    id: Id,
    items: Vec<Item>,
    cursors: HashSet<String>,
    bytes: usize,
    due: Instant,
    /// The list has changed since we asked.
    is_stale: bool,
}

impl Pending {
    pub fn is_for_host(&self) -> bool {
        !matches!(self, Self::Greeting | Self::Page(_) | Self::Lookup)
    }
}

impl Member {
    pub fn new(key: Key, server: Server, namer: Namer) -> Self {
        Self {
            key,
            span: error_span!("server", name = %server.name),
            namer,
            tools: Tools::new(&server),
            prompts: Vec::new(),
            greeting: None,
            greeting_due: None,
            lookup_due: None,
            is_ready: false,
            presence: Presence::Up,
            pending: HashMap::new(),
            lists: Default::default(),
            server,
        }
    }

    /// Whether the host is shown what it offers.
    pub fn is_shown(&self) -> bool {
        self.presence != Presence::Gone || self.server.settings.wait
    }

    /// Whether it owes the host a reply.
    pub fn is_busy(&self) -> bool {
        self.pending.values().any(Pending::is_for_host)
    }

    /// The lists in which it has anything.
    pub fn lists_in_use(&self) -> Vec<List> {
        List::ALL.into_iter().filter(|list| !self.items(*list).is_empty()).collect()
    }

    pub fn items(&self, list: List) -> &[Item] {
        &self.lists[list as usize].items
    }

    pub fn has_capability(&self, name: &str) -> bool {
        self.greeting
            .as_deref()
            .and_then(|greeting| json::get(greeting, &["capabilities", name]))
            .is_some_and(|it| it != "null")
    }

    /// Until when it is worth waiting for this list.
    pub fn due(&self, list: List) -> Option<Instant> {
        self.greeting_due.or(self.lists[list as usize].fetch.as_ref().map(|fetch| fetch.due))
    }

    /// Sends a request of the hub's own. Without a `purpose` its reply is dropped.
    pub fn ask(&mut self, method: &str, params: &str, purpose: Option<Pending>, out: &mut Outbox) -> Id {
        let id = Id::fresh();
        out.server(self.key, Message::request(id.as_str(), method, params));
        self.pending.extend(purpose.map(|purpose| (id.clone(), purpose)));
        id
    }

    /// Sends a request of the host's, under the host's id.
    pub fn relay(&mut self, request: Message, purpose: Pending, out: &mut Outbox) {
        let id = Id::new(request.id().unwrap_or("null"));
        if self.pending.contains_key(&id) {
            return out.fail(&request, code::INVALID_REQUEST, "Invalid request: its id is that of a request in flight");
        }
        self.pending.insert(id, purpose);
        out.server(self.key, request);
    }

    /// Asks for a list, if the server has it. Some leave `tools` out of their capabilities.
    pub fn fetch(&mut self, list: List, due: Instant, now: Instant, out: &mut Outbox) {
        let is_offered = self.greeting.as_ref().is_some_and(|it| list == List::Tools || list.is_offered_by(it));
        let was_offered = !self.items(list).is_empty();
        match &mut self.lists[list as usize].fetch {
            Some(fetch) if now < fetch.due => fetch.is_stale = true,
            _ if is_offered || was_offered => {
                let id = self.ask(list.method(), "{}", Some(Pending::Page(list)), out);
                let (items, cursors) = Default::default();
                let fetch = Fetch { id, items, cursors, bytes: 0, due, is_stale: false };
                let given_up = self.lists[list as usize].fetch.replace(fetch);
                given_up.and_then(|fetch| self.pending.remove(&fetch.id));
            }
            _ => {}
        }
    }

    /// Takes one page. At the end of the list, says whether it has changed.
    pub fn take_page(&mut self, list: List, reply: &Message, now: Instant, out: &mut Outbox) -> Option<bool> {
        let mut fetch = self.lists[list as usize].fetch.take()?;
        if let Some(cursor) = self.read_page(&mut fetch, list, reply) {
            fetch.id = self.ask(list.method(), &json::object([("cursor", cursor)]), Some(Pending::Page(list)), out);
            self.lists[list as usize].fetch = Some(fetch);
            return None;
        }
        if fetch.is_stale {
            self.fetch(list, now + SHORT_PATIENCE, now, out);
        }
        let is_failure = reply.error_code().is_some_and(|code| code != code::METHOD_NOT_FOUND);
        if is_failure {
            warn!("{} failed: {}", list.method(), reply.error_message().unwrap_or_default());
        }
        let mut keys = HashSet::new();
        fetch.items.retain(|item| keys.insert(item.key.clone()));
        let items = &mut self.lists[list as usize].items;
        let has_changed = *items != fetch.items && (!is_failure || items.is_empty());
        if has_changed {
            *items = fetch.items;
            self.name(list);
        }
        Some(has_changed)
    }

    /// Gives the items of a list their names for the host.
    pub fn name(&mut self, list: List) {
        let items = &self.lists[list as usize].items;
        match list {
            List::Tools => self.tools.set(items, &self.server, &self.namer),
            List::Prompts => self.prompts = self.namer.name_all(&items.iter().map(|it| &*it.key).collect::<Vec<_>>()),
            List::Resources | List::Templates => {}
        }
    }

    /// Returns the cursor of the next page, if that is to be asked for.
    fn read_page<'a>(&self, fetch: &mut Fetch, list: List, reply: &'a Message) -> Option<&'a str> {
        let field = match list {
            List::Tools | List::Prompts => "name",
            List::Resources => "uri",
            List::Templates => "uriTemplate",
        };
        // Most pages are the last, and are spared a second pass.
        let [items, cursor] = json::pick(reply.result()?, [list.key(), "nextCursor"]);
        fetch.items.extend(json::items(items.unwrap_or("[]")).into_iter().filter_map(|item| Item::parse(item, field)));
        fetch.bytes += reply.text().len();
        let cursor = cursor.and_then(|_| List::next_cursor(reply.result()?))?;
        let is_new = fetch.cursors.insert(cursor.to_owned());
        let goes_on =
            is_new && fetch.cursors.len() < List::MOST_PAGES && fetch.bytes < self.server.settings.max_message;
        if !goes_on {
            warn!("{} does not come to an end; its first {} entries are used", list.method(), fetch.items.len());
        }
        goes_on.then_some(cursor)
    }
}
