//! Lays the screen out for the terminal's size.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Modifier, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, List, ListState, Paragraph, Wrap};
use weir_pipeline::units::Duration;

use super::panels;
use super::state::{Panel, State, Subject};

const LEAST_SIZE: (u16, u16) = (60, 18);
const CONTROLS_WIDTH: u16 = 27;
const KEYS: &str = "q quit  tab view  ↑↓ pick  ←→ change";
const PLAYER_KEYS: &str = "  space pause  . step  +- speed  r restart";

pub(super) fn draw(frame: &mut Frame, state: &mut State) {
    let area = frame.area();
    if area.width < LEAST_SIZE.0 || area.height < LEAST_SIZE.1 {
        let text = format!("`weir top` needs {}x{} or more; q quits", LEAST_SIZE.0, LEAST_SIZE.1);
        return frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), area);
    }
    let plots_height = (area.height / 3).min(14) + 1;
    let rows = [2, 0, plots_height, 2, 1]
        .map(|height| if height == 0 { Constraint::Fill(1) } else { Constraint::Length(height) });
    let [header, middle, plots, message, footer] = Layout::vertical(rows).areas(area);
    let controls_width = (area.width / 4).clamp(CONTROLS_WIDTH, 40);
    let [panel, controls] =
        Layout::horizontal([Constraint::Fill(1), controls_width.into()]).areas(middle);

    frame.render_widget(Paragraph::new(heading(state)), header);
    draw_panel(frame, panel, state);
    let lines = panels::controls(&state.setup.controls, controls.width.saturating_sub(3).into());
    let list =
        List::new(lines.rows).block(Block::bordered().title("Controls")).highlight_symbol(">");
    let mut selection =
        ListState::default().with_selected(lines.row_of.get(state.selected).copied());
    frame.render_stateful_widget(
        list.highlight_style(Modifier::REVERSED),
        controls,
        &mut selection,
    );
    frame.render_widget(
        Paragraph::new(panels::plots(state, plots.width.into(), plots.height.into())),
        plots,
    );
    frame.render_widget(Paragraph::new(news(state)).wrap(Wrap { trim: true }), message);
    let player_keys = if matches!(state.subject, Subject::Playing(_)) { PLAYER_KEYS } else { "" };
    frame.render_widget(Line::from(format!("{KEYS}{player_keys}")).reversed(), footer);
}

fn heading(state: &State) -> Vec<Line<'static>> {
    let now = Duration::from_nanos(state.samples.back().map_or(0, |sample| sample.at_ns));
    let status = match &state.subject {
        _ if state.outage.is_some() => "NO ANSWER".into(),
        _ if state.has_ended => "ended".into(),
        Subject::Playing(player) if player.is_paused => "paused".into(),
        Subject::Playing(player) => {
            format!("playing {} a second", Duration::from_nanos(player.speed_ns))
        }
        Subject::Running(_) => "live".into(),
    };
    let (counts, advice) = (state.counts, state.findings.len() + state.setup.warnings.len());
    vec![
        Line::from(format!(
            "weir top  {}  {now}  {status}  findings and warnings: {advice}",
            state.setup.title
        ))
        .bold(),
        Line::from(format!(
            "since the last change: drops {}  pauses {}  marks {}  CNPs {}",
            counts.drops,
            counts.headlines.pause_frames,
            counts.headlines.ecn_marks,
            counts.headlines.cnps
        )),
    ]
}

fn draw_panel(frame: &mut Frame, area: Rect, state: &mut State) {
    let (width, height) = (usize::from(area.width - 2), usize::from(area.height - 2));
    let (title, lines) = match state.panel {
        Panel::Queues => ("Queues: [XON ]XOFF (ECN min max)", panels::queues(state, width)),
        Panel::Links => ("Links", panels::links(state, width)),
        Panel::Advice => ("Findings and warnings", panels::advice(state, width)),
    };
    let hidden = lines.len().saturating_sub(height);
    state.scroll = state.scroll.min(hidden);
    let more = if hidden > 0 { format!("{hidden} more: PgUp PgDn") } else { String::new() };
    let block = Block::bordered().title(title).title_bottom(Line::from(more).right_aligned());
    frame.render_widget(Paragraph::new(lines).scroll((state.scroll as u16, 0)).block(block), area);
}

/// The most pressing thing to say.
fn news(state: &State) -> Line<'static> {
    let advice = state.findings.iter().chain(&state.setup.warnings).next();
    match (state.outage.as_ref().or(state.refusal.as_ref()), advice) {
        (Some(trouble), _) => {
            Line::from(format!("error: {}", trouble.replace('\n', " "))).red().bold()
        }
        (None, Some(advice)) => {
            Line::from(format!("! {}: {}", advice.place(), advice.text)).yellow()
        }
        (None, None) => state
            .setup
            .controls
            .get(state.selected)
            .map(|control| control.help.clone())
            .unwrap_or_default()
            .into(),
    }
}
