//! The parameters that DCQCN ran with, since its defaults depend on the link.

use serde::Serialize;
use weir_config::switch::check::list_names;
use weir_sim::congestion::CongestionControl;
use weir_sim::congestion::dcqcn::{Dcqcn, Variant};

use super::Results;
use crate::plan::Lab;

/// For all the hosts that began with the same ones.
#[derive(Debug, Serialize)]
pub struct DcqcnResult {
    pub hosts: String,
    variant: Variant,
    pub g: f64,
    pub initial_alpha: f64,
    pub cnp_interval_ns: u64,
    pub alpha_period_ns: u64,
    pub decrease_period_ns: u64,
    pub increase_period_ns: u64,
    pub byte_counter_bytes: Option<u64>,
    pub fast_recovery_steps: u32,
    pub additive_increase_bps: u64,
    pub hyper_increase_bps: u64,
    pub min_rate_bps: u64,
    pub clamp_target: bool,
}

impl DcqcnResult {
    pub(super) fn new(settings: &Dcqcn, hosts: &[String]) -> Self {
        Self {
            hosts: list_names(hosts),
            variant: settings.variant,
            g: settings.g,
            initial_alpha: settings.initial_alpha,
            cnp_interval_ns: settings.cnp_interval.as_nanos(),
            alpha_period_ns: settings.alpha_period.as_nanos(),
            decrease_period_ns: settings.decrease_period.as_nanos(),
            increase_period_ns: settings.increase_period.as_nanos(),
            byte_counter_bytes: settings.byte_counter.map(|bytes| bytes.0),
            fast_recovery_steps: settings.fast_recovery_steps,
            additive_increase_bps: settings.additive_increase.0,
            hyper_increase_bps: settings.hyper_increase.0,
            min_rate_bps: settings.min_rate.0,
            clamp_target: settings.clamp_target,
        }
    }
}

impl Results {
    pub(super) fn add_dcqcn(&mut self, lab: &Lab) {
        let mut groups = Vec::<(Dcqcn, Vec<String>)>::new();
        for host in lab.topology().hosts() {
            let algorithm =
                lab.stages[0].setup.host(host).and_then(|own| own.congestion_control.as_ref());
            let Some(&own) = algorithm.and_then(CongestionControl::get::<Dcqcn>).as_deref() else {
                continue;
            };
            let name = lab.topology().name(host).into();
            match groups.iter_mut().find(|(settings, _)| *settings == own) {
                Some((_, hosts)) => hosts.push(name),
                None => groups.push((own, vec![name])),
            }
        }
        self.dcqcn =
            groups.iter().map(|(settings, hosts)| DcqcnResult::new(settings, hosts)).collect();
    }
}
