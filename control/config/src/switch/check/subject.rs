//! The switch under review: what was written beside what it resolves to.

use std::fmt::Display;

use indexmap::IndexMap;
use weir_pipeline::headroom::Delays;
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::settings::{ClassSettings, PortSettings, Settings};
use weir_pipeline::units::{Bytes, Duration, Priority, Rate};

use super::fill::Fill;
use super::{Concern, Warning, path_key};
use crate::switch::class::ClassFile;
use crate::switch::port::PortFile;
use crate::switch::{Clock, Interface, Platform, Promise, Resolved, SwitchConfig, port};
use crate::yaml::Error;

pub(super) struct Subject<'a> {
    pub(super) config: &'a SwitchConfig,
    pub(super) clock: Clock,
    pub(super) settings: Settings,
    pub(super) memory: MemoryPlan,
    promises: Vec<Option<Promise>>,
    delays: Vec<Delays>,
    interfaces: &'a [Interface],
}

#[derive(Clone, Copy)]
pub(super) struct CheckedPort<'a> {
    pub(super) switch: &'a Subject<'a>,
    index: usize,
    pub(super) file: &'a PortFile,
    pub(super) settings: &'a PortSettings,
    pub(super) delays: &'a Delays,
}

/// One class on one port.
#[derive(Clone, Copy)]
pub(super) struct CheckedClass<'a> {
    pub(super) port: CheckedPort<'a>,
    pub(super) priority: Priority,
    pub(super) file: &'a ClassFile,
    pub(super) settings: &'a ClassSettings,
}

/// How a port's headroom empties while its peer stays paused.
pub(super) struct Drain {
    pub(super) bytes: Bytes,
    /// The slowest way out.
    pub(super) speed: Rate,
    /// The ports that can share that way out.
    pub(super) senders: u64,
}

impl Drain {
    pub(super) fn time(&self) -> Duration {
        self.speed.time_for(Bytes(self.bytes.0.saturating_mul(self.senders)))
    }
}

impl<'a> Subject<'a> {
    pub(super) fn new(
        config: &'a SwitchConfig,
        platform: Platform,
        clock: Clock,
        interfaces: &'a [Interface],
    ) -> Result<Self, Error> {
        let Resolved { settings, memory, promises, needs } =
            config.resolve_on(platform, clock, interfaces)?;
        let delays = needs.iter().flatten().map(|needs| needs.delays).collect();
        Ok(Self { config, clock, settings, memory, promises, delays, interfaces })
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = CheckedPort<'_>> + Clone {
        let ports = self.config.file.ports.values().zip(&self.settings.ports).zip(&self.delays);
        ports.enumerate().map(|(index, ((file, settings), delays))| CheckedPort {
            switch: self,
            index,
            file,
            settings,
            delays,
        })
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = CheckedClass<'_>> + Clone {
        self.ports().flat_map(CheckedPort::classes)
    }

    /// The buffer when these classes, and no others, are congested.
    pub(super) fn fill<'b>(&self, classes: impl IntoIterator<Item = &'b ClassSettings>) -> Fill {
        Fill::new(self.settings.buffer, classes.into_iter().map(|class| class.limit))
    }

    pub(super) fn in_whole_cells(&self, size: Bytes) -> Bytes {
        Bytes(self.settings.buffer.cells(size) * self.settings.buffer.cell.0)
    }
}

impl<'a> CheckedPort<'a> {
    fn class_files(self) -> &'a IndexMap<String, ClassFile> {
        self.file.classes.as_ref().unwrap_or(&self.switch.config.file.classes)
    }

    pub(super) fn classes(self) -> impl Iterator<Item = CheckedClass<'a>> + Clone {
        self.class_files().values().map(move |file| {
            let priority = Priority::new(file.priority);
            CheckedClass { port: self, priority, file, settings: &self.settings.classes[priority] }
        })
    }

    pub(super) fn others(self) -> impl Iterator<Item = &'a PortSettings> + Clone {
        let ports = &self.switch.settings.ports;
        ports[..self.index].iter().chain(&ports[self.index + 1..])
    }

    pub(super) fn promise(self) -> Option<Promise> {
        self.switch.promises[self.index]
    }

    pub(super) fn queues(self) -> usize {
        self.switch.memory.ports[self.index].len()
    }

    /// Whether its link has a speed of its own, which the port's `speed` does not change.
    pub(super) fn has_link_speed(self) -> bool {
        port::link_speed(self.file, &self.switch.interfaces[self.index]).is_some()
    }

    pub(super) fn has_pfc(self) -> bool {
        self.classes().any(|class| class.settings.uses_pfc())
    }

    pub(super) fn warn(
        self,
        concern: Concern,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) -> Warning {
        Warning::new(concern, problem, fix).at(&self.settings.name)
    }

    pub(super) fn assign(self, key: &str, value: impl Display) -> String {
        format!("ports.{}.{key}={value}", path_key(&self.settings.name))
    }
}

impl<'a> CheckedClass<'a> {
    /// The same class on the other ports.
    pub(super) fn elsewhere(self) -> impl Iterator<Item = &'a ClassSettings> + Clone {
        self.port.others().map(move |port| &port.classes[self.priority])
    }

    pub(super) fn everywhere(self) -> impl Iterator<Item = &'a ClassSettings> + Clone {
        self.elsewhere().chain([self.settings])
    }

    /// The headroom that the promise needs.
    pub(super) fn needed_headroom(self) -> Bytes {
        self.port.delays.headroom(self.port.switch.settings.buffer.cell)
    }

    pub(super) fn drain(self) -> Option<Drain> {
        let Self { port, settings, .. } = self;
        let speed =
            port.others().map(|other| other.link.speed).min().filter(|_| settings.uses_pfc())?;
        // Whoever sizes headroom for an outside peer expects it to fill.
        let is_sized = self.file.headroom.0.is_some() && port.switch.clock == Clock::Real;
        let headroom = if is_sized {
            settings.headroom
        } else {
            settings.headroom.min(port.delays.line_bytes())
        };
        let alone = port.switch.fill([settings]);
        let hysteresis = Bytes(alone.full(settings).0.saturating_sub(alone.resume(settings).0));
        Some(Drain { bytes: headroom + hysteresis, speed, senders: port.others().count() as u64 })
    }

    pub(super) fn warn(
        self,
        concern: Concern,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) -> Warning {
        self.port.warn(concern, problem, fix).in_class(&self.settings.name)
    }

    /// Sets a key of the class: for all ports, unless this one has classes of its own.
    pub(super) fn assign(self, key: &str, value: impl Display) -> String {
        let key = format!("classes.{}.{key}", path_key(&self.settings.name));
        match self.port.file.classes {
            Some(_) => self.port.assign(&key, value),
            None => format!("{key}={value}"),
        }
    }
}
