//! Listing anew what the host had from memory, to learn whether it must be told of a change.

use super::catalogue::Remembered;
use crate::jsonrpc::Message;
use crate::link::List;
use crate::link::relay::Relay;

struct Refresh {
    list: List,
    request: Message,
    pages: Vec<String>,
}

#[derive(Default)]
pub struct Refreshes(Vec<Refresh>);

impl Refreshes {
    pub fn begin(&mut self, list: List, relay: &mut Relay) {
        if !self.0.iter().any(|refresh| refresh.list == list) {
            self.ask(list, Vec::new(), relay);
        }
    }

    pub fn awaits(&self, id: &str) -> bool {
        self.0.iter().any(|refresh| refresh.request.id() == Some(id))
    }

    /// Takes a page, and returns the list if it is complete and has changed, or may have.
    pub fn receive(&mut self, reply: &Message, relay: &mut Relay, remembered: &mut Remembered) -> Option<List> {
        let at = self.0.iter().position(|refresh| refresh.request.id() == reply.id())?;
        let Refresh { list, mut pages, .. } = self.0.remove(at);
        let Some(page) = reply.result() else { return Some(list) };
        pages.push(page.to_owned());
        if List::next_cursor(page).is_some() && pages.len() < List::MOST_PAGES {
            self.ask(list, pages, relay);
            return None;
        }
        remembered.replace(list, &pages).then_some(list)
    }

    fn ask(&mut self, list: List, pages: Vec<String>, relay: &mut Relay) {
        let request = list.request(pages.last().and_then(|page| List::next_cursor(page)));
        relay.submit(&request, false);
        self.0.push(Refresh { list, request, pages });
    }
}
