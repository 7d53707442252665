//! The kernels of a lab's switches that have `control_plane: linux`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use weir_config::Failure;
use weir_daemon::control_plane::{ControlPlane, Errand, Runner};
use weir_linux::host::Namespace;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Duration, Time};
use weir_sim::setup::{NodeSettings, Setup};

use super::bell::Bell;

const ATTEND_EVERY: Duration = Duration::from_millis(200);

/// Runs an errand on the switch of that number.
pub(super) type Serve<'a> = &'a mut dyn FnMut(usize, Errand);

struct SwitchKernel {
    plane: ControlPlane,
    namespace: Namespace,
    /// The settings that it was last given.
    node: Arc<NodeSettings>,
}

/// Their threads wait for errands to be served, so [`Self::stop`] must come before the drop.
pub(super) struct ControlPlanes {
    kernels: BTreeMap<usize, SwitchKernel>,
    errands: Receiver<(usize, Errand)>,
    attend_at: Time,
}

impl ControlPlanes {
    /// `namespaces` has the one for each switch's TAPs.
    pub(super) fn start(
        namespaces: BTreeMap<usize, Namespace>,
        setup: &Setup,
        bell: &Bell,
        serve: Serve,
    ) -> Result<Self, Failure> {
        let (sender, errands) = channel();
        let mut own = Self { kernels: BTreeMap::new(), errands, attend_at: Time::ZERO };
        let start = |(switch, namespace): (usize, Namespace)| {
            let (node, runner) = (Arc::clone(&setup.nodes[switch]), runner(switch, &sender, bell));
            let plane = namespace.enter(|| Ok(ControlPlane::start(settings(&node), runner)))??;
            Ok((switch, SwitchKernel { plane, namespace, node }))
        };
        if !namespaces.is_empty() {
            let all = || namespaces.into_iter().map(start).collect::<Result<_, Failure>>();
            own.kernels = own.serve_during(serve, all)?;
        }
        Ok(own)
    }

    pub(super) fn stop(&mut self, serve: Serve) {
        let kernels = std::mem::take(&mut self.kernels);
        if !kernels.is_empty() {
            self.serve_during(serve, || drop(kernels));
        }
    }

    fn serve_during<T: Send>(&self, serve: Serve, work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let thread = scope.spawn(work);
            while !thread.is_finished() {
                let next = self.errands.recv_timeout(std::time::Duration::from_millis(1));
                if let Ok((switch, errand)) = next {
                    serve(switch, errand);
                }
            }
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Runs only the errands that wait now, so that frames move between one and its successor.
    pub(super) fn serve(&self, serve: Serve) {
        for (switch, errand) in Vec::from_iter(self.errands.try_iter()) {
            serve(switch, errand);
        }
    }

    pub(super) fn attend(&mut self, now: Time) -> Result<(), Failure> {
        if now >= self.attend_at {
            self.attend_at = now + ATTEND_EVERY;
            for SwitchKernel { plane, namespace, node } in self.kernels.values_mut() {
                namespace.enter(|| Ok(plane.attend(settings(node))))??;
            }
        }
        Ok(())
    }

    /// Gives each kernel what has changed of its switch's settings.
    pub(super) fn follow(&mut self, setup: &Setup) -> Result<(), Failure> {
        for (&switch, SwitchKernel { plane, namespace, node }) in &mut self.kernels {
            let old = std::mem::replace(node, Arc::clone(&setup.nodes[switch]));
            let (old, new) = (settings(&old), settings(node));
            let vlans = |all: &Settings| Vec::from_iter(all.ports.iter().map(|it| it.vlan.clone()));
            if old.routing != new.routing || old.lags != new.lags || vlans(old) != vlans(new) {
                namespace
                    .enter(|| Ok(plane.prepare(new).map(|taps| plane.commit(taps, new))))??;
            }
        }
        Ok(())
    }

    pub(super) fn of(&self, switch: usize) -> Option<&ControlPlane> {
        self.kernels.get(&switch).map(|kernel| &kernel.plane)
    }
}

fn settings(node: &NodeSettings) -> &Settings {
    match node {
        NodeSettings::Switch(settings) => settings,
        _ => unreachable!("only a switch has a control plane"),
    }
}

fn runner(switch: usize, errands: &Sender<(usize, Errand)>, bell: &Bell) -> Runner {
    let (errands, bell) = (errands.clone(), bell.clone());
    Box::new(move |errand| {
        let (done, is_done) = channel();
        let reported: Errand = Box::new(move |pipeline, pool, now| {
            errand(pipeline, pool, now);
            let _ = done.send(());
        });
        // An errand that is not taken is dropped, which ends the wait.
        drop(errands.send((switch, reported)));
        bell.ring();
        is_done.recv().map_err(|_| weir_linux::Error::Stopped.into())
    })
}
