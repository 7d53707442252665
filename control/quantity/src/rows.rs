//! Plain text tables, as simulators' topologies and size distributions are kept.

/// The words of a line, up to any `#`.
pub fn fields(line: &str) -> Vec<&str> {
    let words = line
        .split('#')
        .next()
        .unwrap_or_default()
        .split(|c: char| c.is_whitespace() || c == ',' || c == ';');
    words.map(|word| word.trim_matches('"')).filter(|word| !word.is_empty()).collect()
}
