//! Keeps the pipeline's routes and neighbours as the kernel has them, and each TAP's carrier as the
//! pipeline has its links.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use weir_config::Failure;
use weir_linux::stack::{Neighbor, Tables, use_neighbor};

use super::routes::{Domains, KernelView};
use super::{Shared, lock};

/// After long work the thread rests for this many times as long, to leave the CPU to forwarding.
const REST: u32 = 2;
/// Neighbours go to the pipeline this many at a time, since forwarding stops meanwhile.
const PAGE: usize = 256;

pub(super) struct Follower {
    shared: Arc<Shared>,
    tables: Tables,
    domains: Domains,
    view: KernelView,
    /// The neighbours that the pipeline is sending to.
    asked: Receiver<(u16, IpAddr)>,
    may_read_at: Instant,
    may_build_at: Instant,
}

impl Follower {
    pub(super) fn new(
        shared: Arc<Shared>,
        asked: Receiver<(u16, IpAddr)>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            shared,
            tables: Tables::open()?,
            domains: Domains::new(),
            view: KernelView::default(),
            asked,
            may_read_at: Instant::now(),
            may_build_at: Instant::now(),
        })
    }

    pub(super) fn run(mut self) -> Result<(), Failure> {
        while !self.shared.is_stopping() {
            let due = [
                (self.tables.is_stale, self.may_read_at),
                (self.tables.news.routes, self.may_build_at),
            ];
            let due = due.into_iter().filter_map(|(is_due, at)| is_due.then_some(at)).min();
            let wait: Option<Duration> = due.map(|at| at.saturating_duration_since(Instant::now()));
            let bell = &self.shared.wake_follower.0;
            let mut polled =
                [PollFd::new(&self.tables, PollFlags::IN), PollFd::new(bell, PollFlags::IN)];
            let _ = poll(&mut polled, wait.and_then(|wait| Timespec::try_from(wait).ok()).as_ref());
            if polled[1].revents().is_empty() { self.follow_kernel()? } else { self.catch_up()? }
        }
        Ok(())
    }

    pub(super) fn catch_up(&mut self) -> Result<(), Failure> {
        self.shared.wake_follower.clear();
        if !self.shared.is_stopping() {
            self.follow_links()?;
            self.follow_kernel()?;
        }
        for (domain, address) in self.asked.try_iter() {
            let is_static =
                self.view.neighbors.get(&(domain, address)).is_some_and(|it| it.is_static);
            let interface =
                self.domains.iter().find(|(_, it)| it.0 == domain).filter(|_| !is_static);
            if let Some(Err(cause)) = interface.map(|(&index, _)| use_neighbor(index, address)) {
                log::debug!("the kernel cannot look for {address}: {cause}");
            }
        }
        Ok(())
    }

    fn follow_links(&mut self) -> Result<(), Failure> {
        let interfaces = self.shared.interfaces();
        let asked: Vec<_> = interfaces.iter().map(|it| (it.tap.index, it.domain)).collect();
        let domains: Domains = self.shared.call(move |switch, _, _| {
            asked
                .into_iter()
                .map(|(index, domain)| (index, (domain, switch.has_link(domain))))
                .collect()
        })?;
        if domains == self.domains {
            return Ok(());
        }
        for interface in interfaces.iter() {
            // This fails only for one that was deleted.
            let _ = interface.tap.set_carrier(domains[&interface.tap.index].1);
        }
        let old = std::mem::replace(&mut self.domains, domains);
        self.tables.news.routes = true;
        let is_moved = |(index, (domain, _)): (_, &(u16, bool))| {
            self.domains.get(index).is_none_or(|new| new.0 != *domain)
        };
        if old.len() != self.domains.len() || old.iter().any(is_moved) {
            let now: BTreeSet<_> =
                self.tables.neighbors.keys().filter_map(|key| self.in_domain(*key)).collect();
            let gone = self.view.neighbors.keys().filter(|key| !now.contains(key));
            self.set_neighbors(gone.map(|&key| (key, None)).collect())?;
            self.tables.news.neighbors.extend(self.tables.neighbors.keys());
        }
        Ok(())
    }

    fn in_domain(&self, (interface, address): (u32, IpAddr)) -> Option<(u16, IpAddr)> {
        Some((self.domains.get(&interface)?.0, address))
    }

    fn follow_kernel(&mut self) -> Result<(), Failure> {
        self.tables.listen();
        self.follow_neighbors()?;
        if self.tables.is_stale && self.may_read_at <= Instant::now() {
            let start = Instant::now();
            self.tables.read_all()?;
            self.may_read_at = Instant::now() + REST * start.elapsed();
            self.follow_neighbors()?;
        }
        if std::mem::take(&mut self.tables.news.entries) {
            self.shared.needs_repair.store(true, Ordering::Release);
        }
        if self.tables.news.routes && self.may_build_at <= Instant::now() {
            let start = Instant::now();
            self.tables.news.routes = false;
            self.view.set_routes(&self.tables, &self.domains);
            let given = self.shared.interfaces().first().and_then(|first| first.given);
            let fib = self.view.fib(&self.domains, given.unwrap_or_default().0);
            // The old routes come back, so that they are freed here.
            self.shared.call(|switch, _, _| switch.set_kernel_routes(fib))?;
            *lock(&self.shared.view) = self.view.clone().into();
            self.may_build_at = Instant::now() + REST * start.elapsed();
        }
        Ok(())
    }

    fn follow_neighbors(&mut self) -> Result<(), Failure> {
        let news = std::mem::take(&mut self.tables.news.neighbors).into_iter();
        let change = |key| Some((self.in_domain(key)?, self.tables.neighbors.get(&key).copied()));
        self.set_neighbors(news.filter_map(change).collect())
    }

    fn set_neighbors(
        &mut self,
        changes: Vec<((u16, IpAddr), Option<Neighbor>)>,
    ) -> Result<(), Failure> {
        for page in changes.chunks(PAGE).map(<[_]>::to_vec) {
            self.shared.call(move |switch, pool, now| {
                for (key, neighbor) in page {
                    switch.set_kernel_neighbor(pool, key, neighbor.map(|it| it.mac), now);
                }
            })?;
        }
        for &(key, neighbor) in &changes {
            match neighbor {
                Some(neighbor) => self.view.neighbors.insert(key, neighbor),
                None => self.view.neighbors.remove(&key),
            };
        }
        if !changes.is_empty() {
            *lock(&self.shared.view) = self.view.clone().into();
        }
        Ok(())
    }
}
