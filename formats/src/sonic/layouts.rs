//! The other ways in which SONiC's settings are saved, each brought to that of config_db.json.

use super::json::Json;
use crate::notes::list;

type Tables = Vec<(String, Json)>;

/// The leaves that make up the key of a YANG list's item, in the order that config_db.json has.
const KEY_LEAVES: [&str; 9] =
    ["hostname", "asic_name", "name", "ifname", "port", "pg_num", "qindex", "ip-prefix", "prefix"];
/// In a map's inner list, the leaf that is a field's name. The other is its value.
const NAME_LEAVES: [&str; 5] = ["port", "dscp", "dot1p", "pfc_priority", "tc"];

/// `asic` chooses among those of a file that has several.
pub(super) fn tables(json: Json, asic: Option<&str>) -> Result<Tables, String> {
    match json {
        Json::Map(entries)
            if entries.iter().any(|(name, _)| is_asic(name) || name == "localhost") =>
        {
            of_one_asic(entries, asic)
        }
        Json::Map(entries) => {
            let each = |(name, content): (String, Json)| match name.starts_with("sonic-") {
                true => content.into_entries().into_iter().map(from_yang).collect(),
                false => vec![(name, from_dump(content))],
            };
            Ok(entries.into_iter().flat_map(each).collect())
        }
        _ => Err("expected an object of tables, as in config_db.json".into()),
    }
}

fn is_asic(name: &str) -> bool {
    name.strip_prefix("asic").is_some_and(|number| number.parse::<u8>().is_ok())
}

/// `config save` keeps each ASIC's tables apart, beside the host's own.
fn of_one_asic(entries: Tables, wanted: Option<&str>) -> Result<Tables, String> {
    let asics =
        Vec::from_iter(entries.iter().map(|(name, _)| name.clone()).filter(|name| is_asic(name)));
    let chosen = match (wanted, &asics[..]) {
        (None, [] | [_]) => asics.first(),
        _ => {
            let is_wanted =
                |name: &&String| wanted == Some(name) || wanted == name.strip_prefix("asic");
            let message = || format!("it has the ASICs {}; choose one with --asic", list(&asics));
            Some(asics.iter().find(is_wanted).ok_or_else(message)?)
        }
    };
    let kept = entries.into_iter().filter(|(name, _)| name == "localhost" || Some(name) == chosen);
    let parts = kept.map(|(_, part)| tables(part, None)).collect::<Result<Vec<_>, _>>()?;
    Ok(parts.into_iter().flatten().collect())
}

/// A dump of Redis wraps each entry's fields.
fn from_dump(content: Json) -> Json {
    match content.text("type") {
        Some("hash") => content.take("value").unwrap_or(Json::Null),
        _ => content,
    }
}

/// A YANG container, whose lists and containers are its table's entries.
fn from_yang((name, content): (String, Json)) -> (String, Json) {
    let table = name.rsplit(':').next().unwrap_or_default();
    let each = |(name, inner)| match inner {
        Json::List(items) => items.into_iter().map(|item| from_yang_item(table, item)).collect(),
        container => vec![(name, container)],
    };
    (table.into(), Json::Map(content.into_entries().into_iter().flat_map(each).collect()))
}

fn from_yang_item(table: &str, item: Json) -> (String, Json) {
    let of_route = ["vrf_name"].into_iter().filter(|_| table == "STATIC_ROUTE");
    // A route's `ifname` is one of its fields.
    let usual = KEY_LEAVES.into_iter().filter(|&leaf| table != "STATIC_ROUTE" || leaf == "prefix");
    let leaves = Vec::from_iter(of_route.chain(usual));
    let key = Vec::from_iter(leaves.iter().filter_map(|leaf| item.text(leaf))).join("|");
    let field = |pair: Json| {
        let leaf = NAME_LEAVES.into_iter().find(|leaf| pair.text(leaf).is_some())?;
        let name = pair.text(leaf)?.to_owned();
        Some((name, pair.into_entries().into_iter().find(|(other, _)| other != leaf)?.1))
    };
    let each = |(name, value)| match value {
        Json::List(pairs) if matches!(pairs.first(), Some(Json::Map(_))) => {
            pairs.into_iter().filter_map(field).collect()
        }
        value => vec![(name, value)],
    };
    let fields =
        item.into_entries().into_iter().filter(|(name, _)| !leaves.contains(&name.as_str()));
    (key, Json::Map(fields.flat_map(each).collect()))
}
