//! Backpressure: whoever holds a queue shuts the valve, and whoever fills the queue waits for it to open.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Valve {
    shut: watch::Sender<bool>,
}

impl Valve {
    pub fn is_shut(&self) -> bool {
        *self.shut.borrow()
    }

    pub fn set_shut(&self, shut: bool) {
        if self.is_shut() != shut {
            self.shut.send_replace(shut);
        }
    }

    pub async fn opened(&self) {
        if self.is_shut() {
            self.shut.subscribe().wait_for(|shut| !shut).await.ok();
        }
    }
}
