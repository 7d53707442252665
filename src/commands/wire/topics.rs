//! A running switch's answers as tables. A field's name gives its unit.

use serde_json::Value;
use weir_pipeline::units::{Bytes, Rate};

use crate::arguments::control::Topic;
use crate::print::switch::nanos;
use crate::print::{paragraphs, table};

pub(crate) fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn cell(row: &Value, field: &str) -> String {
    match (&row[field], row[field].as_u64()) {
        (Value::Null, _) if field == "speed_bps" => "unlimited".into(),
        (Value::Null, _) if field == "weight" => "strict".into(),
        (Value::Null, _) => "-".into(),
        (Value::Bool(is_up), _) if field == "up" => if *is_up { "up" } else { "down" }.into(),
        (Value::Bool(is_so), _) => if *is_so { "yes" } else { "no" }.into(),
        (Value::String(text), _) => text.clone(),
        (_, Some(_))
            if field.starts_with("ecn_m") && field.ends_with("_bytes") && row["ecn"] == false =>
        {
            "-".into()
        }
        (_, Some(bytes)) if field.ends_with("_bytes") => Bytes(bytes).to_string(),
        (_, Some(time)) if field.ends_with("_ns") => nanos(time),
        (_, Some(rate)) if field.ends_with("_bps") => Rate(rate).to_string(),
        (other, _) => other.to_string(),
    }
}

/// Each column is a heading and its fields, which stand side by side if there are several.
fn draw<const N: usize>(list: &Value, columns: [(&str, &str); N]) -> String {
    let text = |row, fields: &str| {
        fields.split(' ').map(|it| cell(row, it)).collect::<Vec<_>>().join(" / ")
    };
    table(columns.map(|it| it.0), rows(list).map(|row| columns.map(|it| text(row, it.1))))
}

const PORT: (&str, &str) = ("Port", "port");
const CLASS: (&str, &str) = ("Class", "class");

pub(crate) fn text(topic: Topic, answer: &Value) -> String {
    let (text, otherwise) = match topic {
        Topic::Ports => (ports(&answer["ports"]), ""),
        Topic::Pfc => (pfc(&answer["pfc"]), "No class is lossless, and no PFC frame has come."),
        Topic::Queues => (queues(&answer["queues"]), ""),
        Topic::Buffers => (buffers(answer), ""),
        Topic::Drops => (
            draw(
                &answer["drops"],
                [PORT, CLASS, (">Frames", "frames"), ("Reason", "reason"), ("Cause", "cause")],
            ),
            "No frame has been dropped.",
        ),
        Topic::Latency => (
            draw(
                &answer["latency"],
                [
                    PORT,
                    CLASS,
                    (">Frames", "tx_frames"),
                    (">Delay p50", "delay_p50_ns"),
                    (">p99", "delay_p99_ns"),
                    (">Longest", "delay_max_ns"),
                ],
            ),
            "",
        ),
        Topic::Macs => (
            draw(
                &answer["macs"],
                [
                    ("MAC", "mac"),
                    (">VLAN", "vlan"),
                    PORT,
                    ("Static", "static"),
                    (">Last seen", "age_ns"),
                ],
            ),
            "No address has been learned.",
        ),
        Topic::Routes => (routes(answer), "This switch has no address, so it only bridges."),
        Topic::Watchdog => (watchdog(&answer["watchdog"]), "No class is lossless."),
        Topic::Neighbors => (neighbors(&answer["neighbors"]), "No neighbour has spoken LLDP."),
        _ => (findings(answer), ""),
    };
    if text.is_empty() { otherwise.into() } else { text }
}

fn ports(list: &Value) -> String {
    draw(
        list,
        [
            PORT,
            ("Interface", "interface"),
            ("Link", "up"),
            (">Speed", "speed_bps"),
            (">MTU", "mtu"),
            ("Mode", "mode"),
            (">Frames in", "rx_frames"),
            (">Bytes in", "rx_bytes"),
            (">Frames out", "tx_frames"),
            (">Bytes out", "tx_bytes"),
            (">Drops", "drops"),
        ],
    )
}

fn pfc(list: &Value) -> String {
    draw(
        list,
        [
            PORT,
            CLASS,
            (">Priority", "priority"),
            (">Peak / XOFF at", "held_peak_bytes xoff_at_bytes"),
            (">XOFF / XON out", "xoff_sent xon_sent"),
            (">Pausing", "pausing_ns"),
            (">XOFF / XON in", "xoff_received xon_received"),
            (">Paused", "paused_ns"),
            (">Ignored", "pfc_ignored"),
        ],
    )
}

fn queues(list: &Value) -> String {
    draw(
        list,
        [
            PORT,
            CLASS,
            (">Weight", "weight"),
            (">Frames", "tx_frames"),
            (">Bytes", "tx_bytes"),
            (">Depth / peak", "depth_bytes depth_peak_bytes"),
            (">ECN min / max", "ecn_min_bytes ecn_max_bytes"),
            (">Marked", "ecn_marks"),
            (">Not ECT", "congested_not_ect"),
            (">Drops", "queue_drops"),
        ],
    )
}

fn buffers(answer: &Value) -> String {
    let of = |field| cell(&answer["buffer"], field);
    paragraphs([
        draw(
            &answer["buffers"],
            [
                PORT,
                CLASS,
                (">Frames in", "rx_frames"),
                (
                    ">Reserved / peak / size",
                    "reserved_used_bytes reserved_peak_bytes reserved_bytes",
                ),
                (">Shared / peak / limit", "shared_used_bytes shared_peak_bytes limit_bytes"),
                (
                    ">Headroom / peak / size",
                    "headroom_used_bytes headroom_peak_bytes headroom_bytes",
                ),
            ],
        ),
        format!(
            "shared buffer: {} of {} in use, peak {}; all headroom: {} in use, peak {}",
            of("shared_used_bytes"),
            of("shared_bytes"),
            of("shared_peak_bytes"),
            of("headroom_used_bytes"),
            of("headroom_peak_bytes")
        ),
    ])
}

fn routes(answer: &Value) -> String {
    paragraphs([
        answer["router_mac"].as_str().map(|mac| format!("Router MAC: {mac}")).unwrap_or_default(),
        draw(
            &answer["routes"],
            [
                ("Prefix", "prefix"),
                ("Via", "via"),
                ("On", "on"),
                ("Own address", "own_address"),
                ("State", "state"),
            ],
        ),
        draw(
            &answer["next_hops"],
            [("Next hop", "address"), ("MAC", "mac"), ("On", "on"), ("Static", "static")],
        ),
    ])
}

fn watchdog(list: &Value) -> String {
    draw(
        list,
        [
            PORT,
            CLASS,
            ("Status", "status"),
            ("Action", "action"),
            (">Detect / restore", "detect_ns restore_ns"),
            (">Storms detected / restored", "storms_detected storms_restored"),
            (">Dropped", "dropped_frames"),
        ],
    )
}

fn neighbors(list: &Value) -> String {
    let numbers = |list: &Value| rows(list).map(Value::to_string).collect::<Vec<_>>().join(",");
    let row = |it: &Value| {
        let pfc = Some(numbers(&it["pfc"]["priorities"])).filter(|list| !list.is_empty());
        let roce = rows(&it["applications"]).find(|entry| entry["protocol"] == 4791);
        let agrees = if it["pfc"].is_null() && it["ets"].is_null() && roce.is_none() {
            "no DCBX"
        } else {
            "agrees"
        };
        [
            cell(it, "port"),
            cell(it, "system"),
            cell(it, "chassis"),
            cell(it, "remote_port"),
            pfc.unwrap_or_else(|| if it["pfc"].is_null() { "-" } else { "none" }.into()),
            it["ets"].get("bandwidth_percent").map_or("-".into(), numbers),
            roce.map_or("-".into(), |entry| cell(entry, "priority")),
            rows(&it["mismatches"]).next().map_or(agrees, |_| "MISMATCH").into(),
        ]
    };
    let mismatches = rows(list).flat_map(|it| {
        rows(&it["mismatches"])
            .filter_map(Value::as_str)
            .map(|text| format!("{}, {}: {text}", cell(it, "port"), cell(it, "chassis")))
    });
    paragraphs([
        table(
            [
                "Port",
                "System",
                "Chassis",
                "Its port",
                "PFC on",
                "ETS % by class",
                ">RoCE priority",
                "DCBX",
            ],
            rows(list).map(row),
        ),
        mismatches.collect::<Vec<_>>().join("\n"),
    ])
}

fn findings(answer: &Value) -> String {
    let found = rows(&answer["findings"]).map(|it| {
        crate::print::finding(
            &cell(it, "port"),
            it["class"].as_str(),
            &cell(it, "message"),
            &cell(it, "fix"),
        )
    });
    let found = Some(paragraphs(found)).filter(|text| !text.is_empty());
    let notes: Vec<_> = rows(&answer["notes"]).filter_map(Value::as_str).collect();
    paragraphs([found.unwrap_or("The counters show nothing wrong.".into()), notes.join("\n")])
}

/// What `apply` or `set` did.
pub(crate) fn change(answer: &Value) -> String {
    let lines = rows(&answer["changes"]).flat_map(|it| {
        [("-", "old"), ("+", "new")].into_iter().filter_map(|(sign, side)| {
            Some(format!("{sign} {}: {}", cell(it, "key"), it[side].as_str()?))
        })
    });
    let notes =
        rows(&answer["notes"]).filter_map(Value::as_str).map(|note| format!("note: {note}"));
    let warnings = rows(&answer["warnings"]).map(|it| {
        let places: Vec<_> = rows(&it["places"]).filter_map(Value::as_str).collect();
        let finding = crate::print::finding(
            &places.join(", "),
            it["class"].as_str(),
            &cell(it, "problem"),
            &cell(it, "fix"),
        );
        format!("warning: {finding}")
    });
    let count = rows(&answer["changes"]).count();
    let outcome = match (answer["applied"] == true, count) {
        (_, 0) => "no setting differs".into(),
        (true, 1) => "applied 1 change".into(),
        (true, _) => format!("applied {count} changes"),
        (false, _) => "a dry run: nothing was changed".into(),
    };
    lines.chain(notes).chain(warnings).chain([outcome]).collect::<Vec<_>>().join("\n")
}
