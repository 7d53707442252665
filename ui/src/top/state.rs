//! What `weir top` knows, and what its keys do.

use std::collections::{BTreeSet, VecDeque};

use ratatui::crossterm::event::KeyCode;
use weir_config::Failure;
use weir_pipeline::counters::sample::{Counts, Sample};
use weir_pipeline::units::Duration;

use crate::course::{Lesson, SPEEDS_NS};
use crate::live::Playback;
use crate::view::{Advice, Cursor, Setup, Watched};

/// One for each column of a wide terminal.
const MOST_SAMPLES: usize = 400;

pub enum Subject {
    Running(Box<dyn Watched>),
    Playing(Box<Player>),
}

pub struct Player {
    lesson: Lesson,
    playback: Playback,
    pub(super) is_paused: bool,
    /// Lab time in a second of play.
    pub(super) speed_ns: u64,
}

impl Subject {
    pub fn playing(lesson: Lesson) -> Result<Self, Failure> {
        let (playback, speed_ns) = (lesson.play(&[])?, lesson.speed_ns);
        Ok(Self::Playing(Player { lesson, playback, is_paused: false, speed_ns }.into()))
    }

    fn watched(&mut self) -> &mut dyn Watched {
        match self {
            Self::Running(watched) => &mut **watched,
            Self::Playing(player) => &mut player.playback,
        }
    }
}

impl Player {
    fn step(&mut self, round: std::time::Duration) -> Result<(), Failure> {
        let step = (self.speed_ns as f64 * round.as_secs_f64()) as u64;
        self.playback.advance(Duration::from_nanos(step), 1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Panel {
    Queues,
    Links,
    Advice,
}

pub(super) struct State {
    pub(super) subject: Subject,
    cursor: Cursor,
    pub(super) setup: Setup,
    pub(super) samples: VecDeque<Sample>,
    /// The queues that have been worth a row: their place, and whether it is the way out.
    pub(super) notable: BTreeSet<([usize; 3], bool)>,
    pub(super) counts: Counts,
    pub(super) findings: Vec<Advice>,
    pub(super) notes: Vec<String>,
    pub(super) has_ended: bool,
    /// Why the picture is stale.
    pub(super) outage: Option<String>,
    /// Why the last key did nothing.
    pub(super) refusal: Option<String>,
    pub(super) panel: Panel,
    pub(super) scroll: usize,
    pub(super) selected: usize,
}

impl State {
    pub(super) fn new(subject: Subject) -> Self {
        Self {
            subject,
            cursor: Cursor::default(),
            setup: Setup::default(),
            samples: VecDeque::new(),
            notable: BTreeSet::new(),
            counts: Counts::default(),
            findings: Vec::new(),
            notes: Vec::new(),
            has_ended: false,
            outage: None,
            refusal: None,
            panel: Panel::Queues,
            scroll: 0,
            selected: 0,
        }
    }

    /// Lets a lab play for one `round`, and reads what is new.
    pub(super) fn refresh(&mut self, round: std::time::Duration) {
        let played = match &mut self.subject {
            Subject::Playing(player) if !player.is_paused => player.step(round),
            _ => Ok(()),
        };
        self.outage = played.and_then(|()| self.read()).err().map(|failure| failure.to_string());
    }

    fn read(&mut self) -> Result<(), Failure> {
        let view = self.subject.watched().view(self.cursor)?;
        if view.cursor.run != self.cursor.run {
            (self.samples, self.notable) = Default::default();
        }
        if let Some(setup) = view.setup {
            self.selected = self.selected.min(setup.controls.len().saturating_sub(1));
            self.setup = setup;
        }
        for queue in view.samples.iter().flat_map(|sample| &sample.queues) {
            let sides = [false, true].into_iter().zip(queue.is_busy);
            self.notable.extend(sides.filter(|side| side.1).map(|side| (queue.place, side.0)));
        }
        self.samples.extend(view.samples);
        self.samples.drain(..self.samples.len().saturating_sub(MOST_SAMPLES));
        (self.cursor, self.counts, self.has_ended) =
            (view.cursor, view.figures.counts, view.has_ended);
        (self.findings, self.notes) = (view.findings, view.notes);
        Ok(())
    }

    pub(super) fn press(&mut self, key: KeyCode, round: std::time::Duration) {
        let outcome = self.act(key, round);
        self.refusal = outcome.err().map(|failure| failure.to_string());
    }

    fn act(&mut self, key: KeyCode, round: std::time::Duration) -> Result<(), Failure> {
        let last = self.setup.controls.len().saturating_sub(1);
        match (key, &mut self.subject) {
            (KeyCode::Up | KeyCode::Char('k'), _) => {
                self.selected = self.selected.saturating_sub(1)
            }
            (KeyCode::Down | KeyCode::Char('j'), _) => self.selected = last.min(self.selected + 1),
            (KeyCode::Left | KeyCode::Char('h'), _) => self.nudge(-1)?,
            (KeyCode::Right | KeyCode::Char('l'), _) => self.nudge(1)?,
            (KeyCode::PageUp, _) => self.scroll = self.scroll.saturating_sub(5),
            (KeyCode::PageDown, _) => self.scroll += 5,
            (KeyCode::Tab, _) => {
                self.scroll = 0;
                self.panel = match self.panel {
                    Panel::Queues => Panel::Links,
                    Panel::Links => Panel::Advice,
                    Panel::Advice => Panel::Queues,
                };
            }
            (KeyCode::Char(key), Subject::Playing(player)) => match key {
                ' ' => player.is_paused ^= true,
                '.' => {
                    player.is_paused = true;
                    player.step(round)?;
                }
                '+' | '=' => player.speed_ns = (player.speed_ns * 2).min(*SPEEDS_NS.end()),
                '-' => player.speed_ns = (player.speed_ns / 2).max(*SPEEDS_NS.start()),
                'r' => player.playback = player.lesson.play(&self.setup.set)?,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    /// Moves the selected control by one stop.
    fn nudge(&mut self, by: isize) -> Result<(), Failure> {
        let control = self.setup.controls.get(self.selected).filter(|control| control.is_enabled);
        let stop = control.and_then(|control| {
            let at =
                control.at.map_or(Some(control.stops.len() / 2), |at| at.checked_add_signed(by));
            control.stops.get(at?)
        });
        stop.map_or(Ok(()), |stop| self.subject.watched().set(&stop.set))?;
        // The next key goes on from the new stop.
        self.read()
    }
}
