//! What a server last said of itself: its handshake result and its lists.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::jsonrpc::json;
use crate::link::List;
use crate::link::identity::own_info;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalogue {
    /// The protocol version that the host asked for, and the result that it got.
    greeting: Option<(String, Box<RawValue>)>,
    /// The results of each list method, page by page.
    lists: BTreeMap<String, Vec<Box<RawValue>>>,
}

impl Catalogue {
    pub fn last_greeting(&self) -> Option<&str> {
        self.greeting.as_ref().map(|(_, result)| result.get())
    }

    /// Whether each stored result could be a result.
    pub fn is_sound(&self) -> bool {
        let mut results = self.lists.values().flatten().chain(self.greeting.as_ref().map(|(_, result)| result));
        results.all(|result| result.get().starts_with('{') && !result.get().contains('\n'))
    }

    pub fn has_lists(&self) -> bool {
        self.greeting.is_some() && !self.lists.is_empty()
    }

    /// A result of `initialize` for a host that asks for `version`.
    pub fn greeting(&self, version: &str) -> String {
        let Some((asked, result)) = &self.greeting else {
            let info = own_info().to_string();
            let capabilities = r#"{"tools":{},"prompts":{},"resources":{}}"#;
            return json::object([
                ("protocolVersion", &*json::quote(version)),
                ("capabilities", capabilities),
                ("serverInfo", &info),
            ]);
        };
        let settled = json::text(result.get(), &["protocolVersion"]).unwrap_or_default();
        // A server that once answered with another version will do so again. Versions are dates, so they sort.
        if asked == version || (*asked != settled && *settled < *version) {
            return result.get().to_owned();
        }
        json::splice(result.get(), &["protocolVersion"], Some(&json::quote(version)))
    }

    /// The page at `cursor`, or an empty one.
    pub fn page(&self, list: List, cursor: Option<&str>) -> String {
        let page = self.page_number(list, cursor).and_then(|number| self.pages(list).get(number));
        page.map_or_else(|| json::object([(list.key(), "[]")]), |page| page.get().to_owned())
    }

    fn items(&self, list: List) -> Vec<&str> {
        self.pages(list).iter().flat_map(|page| list.items(page.get())).collect()
    }

    /// Returns whether that changed anything, as does [`Self::set_page`].
    pub fn set_greeting(&mut self, asked: &str, result: &str) -> bool {
        let is_known = self.greeting.as_ref().is_some_and(|(known, old)| known == asked && old.get() == result);
        self.greeting = raw(result).map(|result| (asked.to_owned(), result));
        !is_known
    }

    pub fn set_page(&mut self, list: List, cursor: Option<&str>, result: &str) -> bool {
        let Some(number) = self.page_number(list, cursor).filter(|number| *number < List::MOST_PAGES) else {
            return false;
        };
        let pages = self.lists.entry(list.method().to_owned()).or_default();
        let is_known = pages.get(number).is_some_and(|old| old.get() == result);
        if !is_known {
            pages.truncate(number);
            pages.extend(raw(result));
        }
        !is_known
    }

    fn pages(&self, list: List) -> &[Box<RawValue>] {
        self.lists.get(list.method()).map_or(&[], Vec::as_slice)
    }

    fn page_number(&self, list: List, cursor: Option<&str>) -> Option<usize> {
        if cursor.is_none_or(|cursor| cursor == "null") {
            return Some(0);
        }
        Some(self.pages(list).iter().rposition(|page| List::next_cursor(page.get()) == cursor)? + 1)
    }
}

fn raw(json: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(json.to_owned()).ok()
}

/// Where a catalogue is kept between runs.
pub trait Memory: Send {
    fn load(&self) -> Catalogue;
    fn save(&self, catalogue: &Catalogue);
}

/// A catalogue that is read when first needed, and written when it has changed.
pub struct Remembered {
    memory: Box<dyn Memory>,
    catalogue: Option<Catalogue>,
}

impl Remembered {
    pub fn new(memory: Box<dyn Memory>) -> Self {
        Self { memory, catalogue: None }
    }

    pub fn catalogue(&mut self) -> &Catalogue {
        self.catalogue.get_or_insert_with(|| self.memory.load())
    }

    /// `edit` returns whether it changed anything.
    pub fn update(&mut self, edit: impl FnOnce(&mut Catalogue) -> bool) {
        let catalogue = self.catalogue.get_or_insert_with(|| self.memory.load());
        // A list that is still coming in is saved with its last page, not once for each.
        let is_whole = |pages: &Vec<Box<RawValue>>| {
            pages.len() >= List::MOST_PAGES || pages.last().is_none_or(|page| List::next_cursor(page.get()).is_none())
        };
        if edit(catalogue) && catalogue.lists.values().filter(|pages| pages.len() > 1).all(is_whole) {
            self.memory.save(catalogue);
        }
    }

    /// Replaces a whole list, and returns whether its items differ.
    pub fn replace(&mut self, list: List, pages: &[String]) -> bool {
        let differs = !self.catalogue().items(list).into_iter().eq(pages.iter().flat_map(|page| list.items(page)));
        self.update(|catalogue| {
            let pages = pages.iter().filter_map(|page| raw(page)).collect();
            catalogue.lists.insert(list.method().to_owned(), pages).is_none() || differs
        });
        differs
    }
}
