//! The page's picture and controls in a terminal. `state` keeps what is known and answers keys, and
//! `screen` lays out the `panels`.

mod panels;
mod screen;
mod state;

use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use state::State;
pub use state::Subject;
use weir_config::Failure;

const ROUND: Duration = Duration::from_millis(100);

/// Runs until its user leaves, or `is_stopped` is set.
pub fn run(subject: Subject, is_stopped: &AtomicBool) -> Result<(), Failure> {
    let mut state = State::new(subject);
    let outcome = ratatui::try_init().and_then(|terminal| {
        // Its `Drop` panics when it cannot say that the terminal has gone.
        let mut terminal = ManuallyDrop::new(terminal);
        let outcome = watch(&mut terminal, &mut state, || is_stopped.load(Ordering::Relaxed));
        outcome.and(terminal.show_cursor())
    });
    let restored = ratatui::try_restore();
    outcome.and(restored).map_err(|cause| Failure::Run(format!("the terminal: {cause}")))
}

fn watch(
    terminal: &mut DefaultTerminal,
    state: &mut State,
    is_stopped: impl Fn() -> bool,
) -> io::Result<()> {
    let (events, mut next_round) = (read_events()?, Instant::now());
    while !is_stopped() {
        if Instant::now() >= next_round {
            state.refresh(ROUND);
            next_round = (next_round + ROUND).max(Instant::now() + ROUND / 2);
        }
        terminal.draw(|frame| screen::draw(frame, state))?;
        let event = events.recv_timeout(next_round.saturating_duration_since(Instant::now()));
        if let Ok(event) = event
            && let Some(key) = event?.as_key_press_event()
        {
            match key.code {
                KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => break,
                KeyCode::Char('q') | KeyCode::Esc => break,
                code => state.press(code, ROUND),
            }
        }
    }
    Ok(())
}

/// On a thread of its own, because reading never returns once the terminal has hung up.
fn read_events() -> io::Result<Receiver<io::Result<Event>>> {
    let (sender, receiver) = sync_channel(0);
    std::thread::Builder::new().spawn(move || while sender.send(event::read()).is_ok() {})?;
    Ok(receiver)
}
