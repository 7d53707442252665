//! Makes programs wait for a NIC whose lossless class is backed up.
//!
//! A frame that XDP has taken is no longer charged to its socket, but one that waits in a qdisc is.
//! So each lossless class has a token bucket on the programs' interface that never fills by itself.
//! The dataplane has it topped up for as long as the class has room, which makes the tokens
//! credits: if the NIC stalls, no more frames come.

mod meter;
mod qdiscs;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::thread::JoinHandle;

use aya::maps::{Array, MapData};
use aya::programs::{SchedClassifier, TcAttachType, tc};
use aya::{Ebpf, EbpfLoader};
pub use meter::Meter;
use qdiscs::Buckets;
use weir_classifier::GateEntry;
use weir_linux::error::{Doing, Error};
use weir_linux::host::{Injector, Link, Namespace, Netlink};
use weir_pipeline::counters::{DriverCounts, DropReason};
use weir_pipeline::settings::{Limit, PortSettings};
use weir_pipeline::units::{Bytes, Priorities};

use crate::program::{OBJECT, Value, damaged, explain, take_map};

/// In frames. Three grants can be in flight, and a veth's ring holds 256.
const LARGEST_GRANT: u64 = 64;
const GRANTS_ON_THEIR_WAY: u64 = 3;

#[derive(Default)]
struct Orders {
    /// The priorities to top up.
    due: AtomicU8,
    is_over: AtomicBool,
}

/// The qdiscs and the classifier on one interface, and the thread that tops the buckets up.
pub struct Gate {
    namespace: Namespace,
    buckets: Buckets,
    entry: Array<MapData, Value<GateEntry>>,
    /// Every priority that has ever been gated, since frames may still be queued in its TBF.
    priorities: Priorities,
    /// The most that a class may hold and still get a grant.
    most_held: Bytes,
    orders: Arc<Orders>,
    thread: Option<JoinHandle<()>>,
}

impl Gate {
    /// `name` is the programs' interface, in `namespace`, and `port` the NIC's port that faces it.
    pub fn open(
        namespace: Namespace,
        name: &str,
        port: &PortSettings,
        cell: Bytes,
    ) -> Result<Self, Error> {
        let rooms = port.priorities.filter_map(|priority| match port.classes[priority].limit {
            Limit::Static(room) => Some(room.0),
            Limit::Dynamic(_) => None,
        });
        let (room, cost) = (rooms.min().unwrap_or(0), port.max_frame().0.next_multiple_of(cell.0));
        let frames = (room / cost / (GRANTS_ON_THEIR_WAY + 1)).clamp(1, LARGEST_GRANT);
        let orders = Arc::<Orders>::default();
        let (buckets, entry, thread) = namespace.enter(|| {
            let link = Netlink::open()?.link(name)?;
            let buckets = Buckets { index: link.index, frames, frame: port.max_frame() };
            buckets.create().doing(format_args!("give {name} its htb and tbf qdiscs"))?;
            let (mut ebpf, injector) = (classify_on(&link)?, Injector::bind(&link)?);
            let (entry, orders) = (take_map(&mut ebpf, "GATE")?, Arc::clone(&orders));
            // A thread stays in the namespace that it starts in, and so detaches the program there.
            let thread = std::thread::Builder::new().name("weir-gate".into()).spawn(move || {
                serve(&orders, buckets, &injector);
                drop(ebpf);
            });
            Ok((buckets, entry, thread.doing("start a thread")?))
        })?;
        Ok(Self {
            namespace,
            buckets,
            entry,
            priorities: Priorities::NONE,
            most_held: Bytes(room.saturating_sub(GRANTS_ON_THEIR_WAY * frames * cost)),
            orders,
            thread: Some(thread),
        })
    }

    /// Gates these priorities from now on. Pass the result to [`crate::Dataplane::set_meter`].
    pub fn hold(&mut self, port: &PortSettings, priorities: Priorities) -> Result<Meter, Error> {
        let entry = GateEntry { table: port.table, priorities: priorities.0.into() };
        explain(self.entry.set(0, Value(entry), 0), "update the classifier's table")?;
        self.priorities.0 |= priorities.0;
        let thread = self.thread.as_ref().ok_or(Error::Stopped)?.thread().clone();
        let grantor = (Arc::clone(&self.orders), thread);
        Ok(Meter::new(self.priorities, self.buckets.frames, self.most_held, grantor))
    }

    /// Adds the frames that overflowed the qdiscs, as traffic that no socket is charged for can.
    pub fn count_drops(&self, counts: &mut DriverCounts) -> Result<(), Error> {
        let drops = self.namespace.enter(|| self.buckets.drops().doing("read the qdiscs"))?;
        for (priority, frames) in drops {
            counts.ring_drops[usize::from(priority.get())].add(DropReason::NicOverflow, frames);
        }
        Ok(())
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.orders.is_over.store(true, Ordering::Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn classify_on(link: &Link) -> Result<Ebpf, Error> {
    let mut ebpf = explain(EbpfLoader::new().btf(None).load(OBJECT), "load the tc program")?;
    let program = ebpf.program_mut("gate").and_then(|program| program.try_into().ok());
    let program: &mut SchedClassifier = program.ok_or_else(|| damaged("gate"))?;
    explain(program.load(), "load the tc program")?;
    // Only kernels before 6.6 need clsact, and there a failure shows when attaching.
    let _ = tc::qdisc_add_clsact(&link.name);
    explain(program.attach(&link.name, TcAttachType::Egress), "attach the tc program")?;
    Ok(ebpf)
}

/// Refills the buckets on its own thread, since netlink can block and the dataplane must not.
fn serve(orders: &Orders, buckets: Buckets, injector: &Injector) {
    while !orders.is_over.load(Ordering::Acquire) {
        let due = Priorities(orders.due.swap(0, Ordering::AcqRel));
        if due.is_empty() {
            std::thread::park();
            continue;
        }
        for priority in due {
            if let Err(cause) = buckets.fill(priority) {
                log::debug!("cannot let priority {priority} send: {cause}");
            }
        }
        injector.try_send(&qdiscs::KICK);
    }
}
