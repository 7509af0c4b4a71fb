//! The four lists that a server offers.

use crate::jsonrpc::{Id, Message, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];
    /// Where we stop following a server's pages.
    pub const MOST_PAGES: usize = 1000;

    /// The list that `message` asks for.
    pub fn asked_by(message: &Message) -> Option<Self> {
        Self::ALL.into_iter().find(|list| message.is(list.method()))
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    /// Where a result holds the items.
    pub fn key(self) -> &'static str {
        if self == Self::Templates { "resourceTemplates" } else { self.capability() }
    }

    pub fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources | Self::Templates => "resources",
        }
    }

    /// Whether a result of `initialize` offers this list.
    pub fn is_offered_by(self, greeting: &str) -> bool {
        json::get(greeting, &["capabilities", self.capability()]).is_some_and(|offer| offer.starts_with('{'))
    }

    /// The method of the notification that it has changed.
    pub fn changed_method(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources | Self::Templates => "notifications/resources/list_changed",
        }
    }

    pub fn changed(self) -> Message {
        Message::notification(self.changed_method(), None)
    }

    /// A request of our own for one page. `cursor` is JSON source.
    pub fn request(self, cursor: Option<&str>) -> Message {
        Message::request(Id::fresh().as_str(), self.method(), &json::object(cursor.map(|cursor| ("cursor", cursor))))
    }

    pub fn items(self, result: &str) -> Vec<&str> {
        json::get(result, &[self.key()]).map(json::items).unwrap_or_default()
    }

    /// The cursor of the page after this result, as JSON source.
    pub fn next_cursor(result: &str) -> Option<&str> {
        json::get(result, &["nextCursor"]).filter(|cursor| !matches!(*cursor, "null" | "\"\""))
    }
}
