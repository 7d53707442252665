//! Linux as a switch's control plane: a TAP for each routed domain, and the kernel's tables in the
//! pipeline.
//!
//! Three threads do the work, so that none of it waits for another: one gives frames to the
//! kernel, one takes its frames (`frames`), and one follows its tables (`follower`).

mod entries;
mod follower;
mod frames;
mod routes;

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use follower::Follower;
pub use routes::KernelView;
use rustix::event::{EventfdFlags, eventfd};
use weir_config::Failure;
use weir_config::findings::Finding;
use weir_linux::error::Doing;
use weir_linux::stack::{Entry, Tap};
use weir_pipeline::Switch;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::Time;
use weir_pipeline::wire::ethernet::Mac;
use weir_xdp::{UmemFrame, UmemPool};

use crate::doctor::quote;

/// Work for the thread that moves a switch's frames.
pub type Errand = Box<dyn FnOnce(&mut Switch<UmemFrame>, &mut UmemPool, Time) + Send>;
/// Runs an errand between two rounds of frames, and returns when it is done.
pub type Runner = Box<dyn Fn(Errand) -> Result<(), Failure> + Send + Sync>;

/// Dropping it stops its threads and deletes the TAPs.
pub struct ControlPlane {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    /// What the settings have given the kernel, and why it refused any of that.
    installed: BTreeSet<Entry>,
    refusals: Vec<String>,
}

/// The kernel's side of one domain.
#[derive(Clone)]
struct Interface {
    name: String,
    domain: u16,
    tap: Arc<Tap>,
    /// The MAC and the MTU that it has been given.
    given: Option<(Mac, u32)>,
}

/// The interfaces that new settings need. Dropping it deletes those that were made for it.
pub struct Prepared(Vec<Interface>);

struct Shared {
    runner: Runner,
    interfaces: Mutex<Arc<[Interface]>>,
    view: Mutex<Arc<KernelView>>,
    /// Each wakes a thread, to look at the interfaces again or to stop.
    wake_follower: Arc<Bell>,
    wake_reader: Bell,
    /// Someone may have taken away a TAP, or what the settings gave the kernel.
    needs_repair: AtomicBool,
    is_stopping: AtomicBool,
}

struct Bell(OwnedFd);

impl Bell {
    fn new() -> Result<Self, Failure> {
        let bell =
            eventfd(0, EventfdFlags::NONBLOCK | EventfdFlags::CLOEXEC).doing("make an eventfd")?;
        Ok(Self(bell))
    }

    fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn interfaces(&self) -> Arc<[Interface]> {
        Arc::clone(&lock(&self.interfaces))
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }

    fn call<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Switch<UmemFrame>, &mut UmemPool, Time) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (answer, answered) = std::sync::mpsc::sync_channel(1);
        (self.runner)(Box::new(move |switch, pool, now| {
            drop(answer.send(errand(switch, pool, now)))
        }))?;
        answered.try_recv().map_err(|_| weir_linux::Error::Stopped.into())
    }
}

impl ControlPlane {
    /// Makes the kernel of the thread's network namespace the control plane of a running switch.
    pub fn start(settings: &Settings, runner: Runner) -> Result<Self, Failure> {
        let shared = Arc::new(Shared {
            runner,
            interfaces: Mutex::default(),
            view: Mutex::default(),
            wake_follower: Bell::new()?.into(),
            wake_reader: Bell::new()?,
            needs_repair: false.into(),
            is_stopping: false.into(),
        });
        let mut own =
            Self { shared, threads: Vec::new(), installed: BTreeSet::new(), refusals: Vec::new() };
        own.commit(own.prepare(settings)?, settings);
        if let Some(refusal) = own.refusals.first() {
            return Err(Failure::Machine(refusal.clone()));
        }
        let (calls, trapped, asked) = frames::Calls::new(Arc::clone(&own.shared.wake_follower));
        let mut follower = Follower::new(Arc::clone(&own.shared), asked)?;
        own.shared
            .call(|switch, _, _| switch.attach_kernel(Box::new(calls), Default::default()))?;
        follower.catch_up()?;
        own.spawn("weir-routes", move |_| follower.run())?;
        own.spawn("weir-to-cpu", move |shared| trapped.deliver(shared))?;
        own.spawn("weir-from-cpu", frames::send_on)?;
        Ok(own)
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Shared) -> Result<(), Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let shared = Arc::clone(&self.shared);
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            if let Some(failure) = work(&shared).err().filter(|_| !shared.is_stopping()) {
                log::error!("{failure}");
            }
        });
        self.threads.push(thread.doing("start a thread")?);
        Ok(())
    }

    /// Makes the TAPs that `settings` need and the switch lacks. They stay down for now.
    pub fn prepare(&self, settings: &Settings) -> Result<Prepared, Failure> {
        let present = self.shared.interfaces();
        let interface = |&domain: &u16| {
            let name = settings.tap_name(domain);
            match present.iter().find(|old| old.name == name) {
                Some(old) if old.tap.link().is_some() => {
                    return Ok(Interface { domain, ..old.clone() });
                }
                Some(_) => log::warn!("{name} was deleted, so the switch makes it again"),
                None => {}
            }
            Ok(Interface { tap: Tap::create(&name)?.into(), name, domain, given: None })
        };
        settings.routing.domains.iter().map(interface).collect::<Result<_, _>>().map(Prepared)
    }

    /// Follows the settings that the switch now has. What the kernel refuses becomes a finding.
    pub fn commit(&mut self, prepared: Prepared, settings: &Settings) {
        self.install(prepared, settings, !self.refusals.is_empty());
    }

    fn install(
        &mut self,
        Prepared(mut interfaces): Prepared,
        settings: &Settings,
        repeats_all: bool,
    ) {
        let old = self.shared.interfaces();
        let is_kept =
            |old: &&Interface| interfaces.iter().any(|new| Arc::ptr_eq(&new.tap, &old.tap));
        let mut outcomes =
            Vec::from_iter(old.iter().filter(|old| !is_kept(old)).map(|old| old.tap.delete()));
        for Interface { domain, tap, given, .. } in &mut interfaces {
            let ports = settings.ports.iter().filter(|port| port.vlan.carries(*domain));
            let wanted = (settings.routing.mac, ports.map(|port| port.mtu).min().unwrap_or(1500));
            outcomes.push(tap.configure(*given, wanted).map(|()| *given = Some(wanted)));
        }
        self.refusals =
            outcomes.into_iter().filter_map(|done| Some(done.err()?.to_string())).collect();
        let wanted = entries::wanted(settings, &interfaces);
        self.refusals.extend(entries::install(&self.installed, &wanted, repeats_all));
        self.installed = wanted;
        *lock(&self.shared.interfaces) = interfaces.into();
        self.shared.wake_follower.ring();
        self.shared.wake_reader.ring();
    }

    /// Gives the kernel again what it has lost of the settings. Fails if a thread has stopped.
    pub fn attend(&mut self, settings: &Settings) -> Result<(), Failure> {
        if self.threads.iter().any(JoinHandle::is_finished) {
            return Err(Failure::Run("the switch can no longer follow the kernel".into()));
        }
        if self.shared.needs_repair.swap(false, Ordering::AcqRel) {
            match self.prepare(settings) {
                Ok(prepared) => self.install(prepared, settings, true),
                Err(failure) => self.refusals = vec![failure.to_string()],
            }
        }
        Ok(())
    }

    /// What the kernel would not take of the settings.
    pub fn refusals(&self) -> &[String] {
        &self.refusals
    }

    /// The routes that the pipeline has now.
    pub fn view(&self) -> Arc<KernelView> {
        Arc::clone(&lock(&self.shared.view))
    }

    pub fn findings(&self, settings: &Settings) -> Vec<Finding> {
        let finding = |kind, port, message, fix: &str| Finding {
            kind,
            port,
            class: None,
            message,
            fix: fix.into(),
        };
        let refused = self.refusals.iter().map(|refusal| {
            let fix = "remove what is in its way, and apply the settings again";
            finding("kernel_refused", "kernel".into(), refusal.clone(), fix)
        });
        let view = self.view();
        let unfollowed = view.unfollowed.iter().map(|(&domain, (count, example))| {
            let message = format!(
                "the pipeline does not follow {count} of the kernel's routes by this interface, \
                 such as the one to {example}"
            );
            let fix = "keep to the main table, with no tunnel, TOS or source in a route";
            finding("routes_not_followed", settings.domain_name(domain), message, fix)
        });
        let interfaces = self.shared.interfaces();
        let down = interfaces.iter().filter(|it| view.down.contains(&it.domain)).map(|it| {
            let message = format!("{} is down, so the switch has no route by it", it.name);
            let fix = format!("ip link set dev {} up", quote(&it.name));
            finding("tap_down", settings.domain_name(it.domain), message, &fix)
        });
        refused.chain(unfollowed).chain(down).collect()
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::Release);
        self.shared.wake_follower.ring();
        self.shared.wake_reader.ring();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
