//! The simulator's config.txt: a key and its values on each line.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use weir_config::yaml::printable;
use weir_pipeline::units::{Duration, Rate};
use weir_quantity::{FromText, Ratio, parse_count};

use crate::notes::list;
use crate::rows::{Row, Rows};

/// What the simulator reads and then makes no use of, or that only another `CC_MODE` uses.
const WITHOUT_EFFECT: &str = "USE_DYNAMIC_PFC_THRESHOLD PAUSE_TIME DATA_RATE LINK_DELAY \
    L2_CHUNK_SIZE ALPHA_RESUME_INTERVAL RATE_DECREASE_INTERVAL CLAMP_TARGET_RATE RP_TIMER \
    EWMA_GAIN FAST_RECOVERY_TIMES RATE_AI RATE_HAI MIN_RATE DCTCP_RATE_AI GLOBAL_T VAR_WIN \
    FAST_REACT U_TARGET MI_THRESH INT_MULTI MULTI_RATE SAMPLE_FEEDBACK PINT_LOG_BASE PINT_PROB \
    KMAX_MAP KMIN_MAP PMAX_MAP";
const OUTPUTS: &str = "TRACE_FILE TRACE_OUTPUT_FILE ENABLE_TRACE FCT_OUTPUT_FILE PFC_OUTPUT_FILE \
    QLEN_MON_FILE QLEN_MON_START QLEN_MON_END";

pub(super) struct Config<'a> {
    name: &'a str,
    /// Of a key that is repeated, the last.
    rows: IndexMap<&'a str, Row<'a>>,
    read: RefCell<HashSet<&'static str>>,
}

/// ns-3 takes a number with no unit as bits a second.
pub(super) fn rate(text: &str) -> Result<Rate, String> {
    let is_bare = text.parse::<f64>().is_ok();
    Rate::from_text(&format!("{text}{}", if is_bare { "bps" } else { "" }))
}

impl<'a> Config<'a> {
    pub(super) fn new(rows: Rows<'a>) -> Self {
        let (name, rows) = (rows.name, rows.rest.map(|row| (row.fields[0], row)).collect());
        Self { name, rows, read: RefCell::default() }
    }

    pub(super) fn row(&self, key: &'static str) -> Option<&Row<'a>> {
        self.read.borrow_mut().insert(key);
        self.rows.get(key)
    }

    pub(super) fn error(&self, key: &str, message: impl Display) -> String {
        match self.rows.get(key) {
            Some(row) => row.error(format_args!("{key}: {message}")),
            None => format!("{}: {key}: {message}", self.name),
        }
    }

    fn value<T>(
        &self,
        key: &'static str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let value = |row: &Row| {
            row.fields.get(1).ok_or("it has no value".into()).and_then(|text| read(text))
        };
        self.row(key).map(value).transpose().map_err(|message| self.error(key, message))
    }

    pub(super) fn count(&self, key: &'static str, default: u64) -> Result<u64, String> {
        Ok(self.value(key, parse_count)?.unwrap_or(default))
    }

    pub(super) fn flag(&self, key: &'static str, default: bool) -> Result<bool, String> {
        Ok(self.count(key, default.into())? != 0)
    }

    pub(super) fn number(&self, key: &'static str, default: f64) -> Result<f64, String> {
        Ok(self.value(key, Ratio::from_text)?.map_or(default, |ratio| ratio.0))
    }

    pub(super) fn time(&self, key: &'static str, unit: &str) -> Result<Option<Duration>, String> {
        self.value(key, |text| Duration::from_text(&format!("{text}{unit}")))
    }

    pub(super) fn rate(&self, key: &'static str) -> Result<Option<Rate>, String> {
        self.value(key, rate)
    }

    /// The value for one speed, out of a count and that many pairs of a speed and a value.
    pub(super) fn for_speed(&self, key: &'static str, speed: Rate) -> Result<f64, String> {
        let values = self.row(key).and_then(|row| row.fields.get(2..)).unwrap_or_default();
        let pairs = values.as_chunks::<2>().0.iter().take(self.count(key, 0)? as usize);
        let found = pairs.rev().find(|[own, _]| rate(own) == Ok(speed));
        let [_, value] = found
            .ok_or_else(|| self.error(key, format_args!("it has no value for links of {speed}")))?;
        Ratio::from_text(value).map(|ratio| ratio.0).map_err(|message| self.error(key, message))
    }

    /// The simulator runs in the config's folder or, with `mix/config.txt`, in the one above.
    pub(super) fn file(&self, key: &'static str) -> Option<PathBuf> {
        let named = Path::new(self.row(key)?.fields.get(1)?);
        let folder = Path::new(self.name).parent().unwrap_or(Path::new(""));
        let places = [folder.join(named), folder.join("..").join(named), named.into()];
        Some(places.iter().find(|place| place.is_file()).unwrap_or(&places[0]).clone())
    }

    pub(super) fn note_the_rest(&self, notes: &mut Vec<String>) {
        let is_among = |keys: &str, key: &str| keys.split_whitespace().any(|each| each == key);
        let rest = self.rows.keys().filter(|key| !self.read.borrow().contains(**key));
        let (outputs, unknown): (Vec<&str>, Vec<_>) = rest
            .filter(|key| !is_among(WITHOUT_EFFECT, key))
            .partition(|key| is_among(OUTPUTS, key));
        if !outputs.is_empty() {
            notes.push(format!(
                "left out: {}; `weir lab run` has --fct for completion times, --csv for queues and \
                 pauses, and --pcap for a trace",
                list(outputs)
            ));
        }
        if !unknown.is_empty() {
            notes.push(printable(&format!(
                "left out, since HPCC's own simulator has no such key: {}",
                list(unknown)
            )));
        }
    }
}
