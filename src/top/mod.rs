//! The page's picture and controls in a terminal. `state` keeps what is known and answers keys, and
//! `screen` lays out the `panels`.

mod panels;
mod screen;
mod state;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use weir_control::Failure;

use crate::signals;
use state::State;
pub(crate) use state::Subject;

const ROUND: Duration = Duration::from_millis(100);

pub(crate) fn run(subject: Subject) -> Result<(), Failure> {
    let (is_stopped, mut state) = (signals::flag()?, State::new(subject));
    let outcome = ratatui::try_init().and_then(|mut terminal| {
        watch(&mut terminal, &mut state, || is_stopped.load(Ordering::Relaxed))
    });
    let restored = ratatui::try_restore();
    outcome.and(restored).map_err(|cause| Failure::Run(format!("the terminal: {cause}")))
}

fn watch(
    terminal: &mut DefaultTerminal,
    state: &mut State,
    is_stopped: impl Fn() -> bool,
) -> std::io::Result<()> {
    let mut next_round = Instant::now();
    while !is_stopped() {
        if Instant::now() >= next_round {
            next_round = Instant::now() + ROUND;
            state.refresh(ROUND);
        }
        terminal.draw(|frame| screen::draw(frame, state))?;
        if event::poll(next_round.saturating_duration_since(Instant::now()))?
            && let Event::Key(key) = event::read()?
            && key.is_press()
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
