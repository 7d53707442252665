//! An entry whose flows are the rows of a table.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use weir_config::yaml::{Error, printable, read_text_up_to};
use weir_pipeline::units::{Bytes, Duration};
use weir_quantity::FromText;
use weir_sim::flow::{Flow, FlowKind};

use super::rows::{Column, Columns, Fault, Row, Table};
use super::waits::Waits;
use super::{Entry, Traffic, USUAL_PORT};
use crate::plan::Names;
use crate::tasks::{Cause, Task};

const MAX_TABLE: Bytes = Bytes(1_000_000_000);

/// What a row with an `id` became.
#[derive(Clone, Copy)]
struct Named {
    task: u32,
    flow: Option<u32>,
    needs: u32,
}

/// The rows so far that name or are named by others.
#[derive(Default)]
struct Links<'a> {
    named: HashMap<&'a str, Named>,
    /// Each task's `after`, and its line.
    after: Vec<(u32, &'a str, usize)>,
    cpus: HashMap<(usize, u64), u32>,
}

impl Entry<'_> {
    /// `written` is the name of a file, unless it has several lines.
    pub(super) fn table(
        &self,
        written: &str,
        traffic: &mut Traffic,
        waits: &mut Waits,
    ) -> Result<(), Error> {
        let origin = &self.node.get("flows").unwrap_or(self.node).origin;
        let path = (!written.trim().contains('\n')).then(|| origin.resolve(written.trim()));
        let text = match &path {
            Some(path) => {
                Cow::Owned(read_text_up_to(path, MAX_TABLE).map_err(|error| error.or_at(origin))?)
            }
            None => Cow::Borrowed(written),
        };
        let place = |(line, cause): Fault| match &path {
            Some(path) => Error::new(printable(&format!("{}:{line}: {cause}", path.display()))),
            None => self.node.error(&["flows"], printable(&format!("row {line}: {cause}"))),
        };
        let columns =
            self.keys.columns.as_ref().map(|names| Columns::new(names.iter().map(String::as_str)));
        let columns = columns.transpose().map_err(|cause| self.node.error(&["columns"], cause))?;
        let table = Table::new(&text, columns).map_err(place)?;

        let (kind, first) = (self.kind(traffic, None)?, traffic.flows.len());
        let has_waits = table.columns.has(Column::After);
        let mut links = Links::default();
        table
            .for_each(|row| {
                let flow = self.row_flow(&row, &kind, traffic)?;
                if has_waits {
                    self.row_task(&row, flow, (&mut links, waits), traffic)
                } else {
                    flow.map(drop).ok_or_else(|| "a row needs `from`, `to` and `size`".into())
                }
            })
            .map_err(place)?;
        if let surplus @ 1.. = table.surplus() {
            traffic.notes.push(format!(
                "`{}` leaves out {surplus} rows after the number that its table declares",
                self.name
            ));
        }
        for &(task, after, line) in &links.after {
            for word in words(after) {
                let cause = cause(word, &links.named).map_err(|cause| place((line, cause)))?;
                traffic.tasks.add_wait(cause, task);
            }
        }
        for flow in &mut traffic.flows[first..] {
            flow.traffic_class = self.traffic_class(flow)?;
        }
        if traffic.origin == Duration::ZERO {
            traffic.origin = self.keys.origin.0;
        }
        Ok(())
    }

    /// A number stands for the host that has it after an `h`.
    fn row_host(&self, row: &Row, column: Column) -> Result<Option<usize>, String> {
        let topology = &self.fixed.layout.topology;
        let find = |name: &str| match name.parse::<u32>() {
            Ok(number) if !topology.nodes.contains_key(name) => {
                topology.find(&format!("h{number}"), "host")
            }
            _ => topology.find(name, "host"),
        };
        row.text(column).map(find).transpose()
    }

    /// A time of the table's, as the lab has it.
    fn lab_time(&self, time: Duration) -> Result<Duration, String> {
        let origin = self.keys.origin.0;
        let since = time.0.checked_sub(origin.0).map(Duration);
        Ok(self.keys.start.0
            + since.ok_or_else(|| format!("{time} is before the `origin`, {origin}"))?)
    }

    /// A row that waits for others counts its `start` from them.
    fn row_start(&self, row: &Row) -> Result<Duration, String> {
        match (row.time(Column::Start)?, row.text(Column::After)) {
            (wait, Some(_)) => Ok(wait.unwrap_or_default()),
            (start, None) => self.lab_time(start.unwrap_or(self.keys.origin.0)),
        }
    }

    /// Adds the row's flow and returns its number, unless the row is only a wait.
    fn row_flow(
        &self,
        row: &Row,
        kind: &FlowKind,
        traffic: &mut Traffic,
    ) -> Result<Option<u32>, String> {
        let ends = [self.row_host(row, Column::From)?, self.row_host(row, Column::To)?];
        let (from, to, size) = match (ends, row.text(Column::Size)) {
            ([_, None], None) => return Ok(None),
            ([Some(from), Some(to)], Some(size)) if from != to => (from, to, size),
            _ => return Err("a flow needs two different hosts and a size".into()),
        };
        let size = match self.keys.unit {
            Some(unit) => row.count(Column::Size)?.unwrap_or(0).saturating_mul(unit.0.0),
            None => Bytes::from_text(size)?.0,
        };
        if !(1..=1 << 50).contains(&size) {
            return Err("a flow's size is 1B to a petabyte".into());
        }
        let (start, stop) = (self.row_start(row)?, row.time(Column::Stop)?);
        let stop = stop.map(|stop| self.lab_time(stop)).transpose()?;
        if stop.is_some() && (row.columns_have(Column::After) || !self.keys.after.is_empty()) {
            return Err("flows that wait for others have no time to stop at".into());
        }
        if stop.is_some_and(|stop| stop <= start) {
            return Err("a flow's stop must be after its start".into());
        }
        let number = traffic.flows.len();
        match row.count(Column::Port)?.map(u16::try_from) {
            None | Some(Ok(USUAL_PORT)) => {}
            Some(Ok(port)) => _ = traffic.ports.insert(number, port),
            Some(Err(_)) => return Err("a port is 0 to 65535".into()),
        }
        let flow = self.flow([from, to], kind, traffic)?;
        traffic.flows.push(Flow { start, stop, size: Some(size), ..flow });
        Ok(Some(number as u32))
    }

    fn row_task<'a>(
        &self,
        row: &Row<'a, '_>,
        flow: Option<u32>,
        (links, waits): (&mut Links<'a>, &mut Waits),
        traffic: &mut Traffic,
    ) -> Result<(), String> {
        let needs = row.text(Column::After).map_or(0, |after| words(after).count() as u32);
        let cpu = match (row.count(Column::Cpu)?, self.row_host(row, Column::From)?) {
            (None, _) => None,
            (Some(cpu), Some(host)) => {
                Some(*links.cpus.entry((host, cpu)).or_insert_with(|| traffic.tasks.add_cpu()))
            }
            (Some(_), None) => return Err("a `cpu` belongs to the host in `from`".into()),
        };
        let task = Task { flow, needs, delay: self.row_start(row)?, cpu };
        let task = waits.add(task, row.line, &mut traffic.tasks);
        links.after.extend(row.text(Column::After).map(|after| (task, after, row.line)));
        match row.text(Column::Id).map(|id| links.named.entry(id)) {
            Some(Slot::Occupied(taken)) => {
                Err(format!("an earlier row has the id `{}`", taken.key()))
            }
            Some(Slot::Vacant(free)) => {
                free.insert(Named { task, flow, needs });
                Ok(())
            }
            None => Ok(()),
        }
    }
}

fn words(after: &str) -> impl Iterator<Item = &str> {
    after.split([' ', '+']).filter(|word| !word.is_empty())
}

/// Reads `ID`, `ID.arrived`, `ID.started` or `ID.N`.
fn cause(word: &str, named: &HashMap<&str, Named>) -> Result<Cause, String> {
    let (id, moment) =
        word.rsplit_once('.').filter(|_| !named.contains_key(word)).unwrap_or((word, ""));
    let &Named { task, flow, needs } =
        named.get(id).ok_or_else(|| format!("no row has the id `{id}`"))?;
    Ok(match (flow, moment, moment.parse::<u32>()) {
        (Some(flow), "", _) => Cause::Finished(flow),
        (Some(flow), "arrived", _) => Cause::Arrived(flow),
        (None, "started", _) => Cause::Begun(task),
        (_, "" | "arrived" | "started", _) => Cause::Waited(task),
        (.., Ok(count)) if (1..=needs).contains(&count) => {
            Cause::Counted { task, missing: needs - count }
        }
        (.., Ok(_)) => {
            return Err(format!("`{word}` cannot happen, since `{id}` is after {needs} others"));
        }
        _ => return Err(format!("`{word}` should end in .arrived, .started or a count")),
    })
}
