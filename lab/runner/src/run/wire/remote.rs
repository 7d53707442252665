//! Reads and changes a standing lab from another thread than the one that moves its frames.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use weir_config::Failure;
use weir_pipeline::counters::sample::Reading;

use crate::plan::Lab;
use crate::run::runner::Runner;
use crate::run::{Driven, Engine};

/// The plan to move to, if any, and where the reading goes.
type Order = (Option<Arc<Lab>>, Sender<Result<Reading, Failure>>);

pub struct Remote(Sender<Order>);
pub struct Orders(Receiver<Order>);

pub fn remote() -> (Remote, Orders) {
    let (sender, receiver) = channel();
    (Remote(sender), Orders(receiver))
}

impl Remote {
    fn ask(&self, lab: Option<Arc<Lab>>) -> Result<Reading, Failure> {
        let (sender, answer) = channel();
        let answer = self.0.send((lab, sender)).ok().and_then(|()| answer.recv().ok());
        answer.unwrap_or_else(|| Err(Failure::Run("the lab is stopping".into())))
    }
}

impl Driven for Remote {
    fn read(&mut self) -> Result<Reading, Failure> {
        self.ask(None)
    }

    fn change(&mut self, lab: Arc<Lab>) -> Result<Reading, Failure> {
        self.ask(Some(lab))
    }
}

impl Orders {
    /// One at most, since frames wait meanwhile.
    pub(super) fn serve(&self, runner: &mut Runner<Arc<Lab>, impl Engine>) {
        if let Ok((lab, answer)) = self.0.try_recv() {
            let _ = answer.send(match lab {
                Some(lab) => runner.change(lab),
                None => runner.read(),
            });
        }
    }
}
