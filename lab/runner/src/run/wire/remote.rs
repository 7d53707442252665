//! Reads and changes a standing lab from another thread than the one that moves its frames.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use weir_config::Failure;
use weir_pipeline::counters::sample::Reading;
use weir_pipeline::units::{Duration, Time};

use super::bell::Bell;
use super::node::Books;
use super::wall_clock::WallClock;
use crate::plan::Lab;
use crate::run::runner::Runner;
use crate::run::{Driven, Engine};

pub(super) type StandingRun<'a> = Runner<Arc<Lab>, WallClock<'a>>;
type Order = Box<dyn FnOnce(&mut StandingRun) + Send>;

pub struct Remote {
    orders: Sender<Order>,
    bell: Bell,
    /// The plan that its memory was made for.
    pub(super) first: Arc<Lab>,
    /// The plan that it follows.
    pub(super) lab: Arc<Lab>,
    pub(super) books: BTreeMap<usize, Books>,
}

pub struct Orders {
    orders: Receiver<Order>,
    pub(super) bell: Bell,
}

pub fn remote(lab: Arc<Lab>) -> Result<(Remote, Orders), Failure> {
    let ((sender, orders), bell) = (channel(), Bell::new()?);
    let (first, books) = (Arc::clone(&lab), BTreeMap::new());
    Ok((Remote { orders: sender, bell: bell.clone(), first, lab, books }, Orders { orders, bell }))
}

impl Remote {
    /// Runs `job` between two rounds of frames.
    pub(super) fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut StandingRun) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, answer) = channel();
        // An order that is not taken is dropped, which ends the wait.
        drop(self.orders.send(Box::new(move |run| _ = sender.send(job(run)))));
        self.bell.ring();
        answer.recv().map_err(|_| Failure::Run("the lab is stopping".into()))
    }

    /// For how long the lab has stood.
    pub fn now(&self) -> Result<Duration, Failure> {
        self.call(|run| run.engine.now().since(Time::ZERO))
    }
}

impl Driven for Remote {
    fn read(&mut self) -> Result<Reading, Failure> {
        self.call(|run| run.read())?
    }

    fn change(&mut self, lab: Arc<Lab>) -> Result<Reading, Failure> {
        let (changed, new) = (self.changed_ports(&lab)?, Arc::clone(&lab));
        let (before, totals) = self.call(move |run| {
            let totals = changed
                .into_iter()
                .map(|(node, ports)| Ok((node, run.forget_evidence(node, &ports)?, ports)));
            let totals = totals.collect::<Result<Vec<_>, Failure>>()?;
            run.change(new).map(|before| (before, totals))
        })??;
        self.lab = lab;
        for (node, totals, ports) in totals {
            self.books.entry(node).or_default().note_change(&totals, &ports);
        }
        Ok(before)
    }
}

impl Orders {
    /// One at most, since frames wait meanwhile.
    pub(super) fn serve(&self, run: &mut StandingRun) {
        if let Ok(order) = self.orders.try_recv() {
            order(run);
        }
    }
}
