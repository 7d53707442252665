//! Commands that are safe to paste, whatever an interface is called.

use weir_linux::examine::Peer;

/// `text` as one word of a POSIX shell.
pub(crate) fn quote(text: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "_-./=".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    let spell = |character: char| match character {
        '\'' => r"'\''".into(),
        // A terminal would act on a raw control character. Newline is exempt: `$(...)` would strip
        // it, and it is harmless in quotes.
        _ if character.is_control() && character != '\n' => {
            let octal: String =
                character.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect();
            format!(r#"'"$(printf '{octal}')"'"#)
        }
        _ => character.to_string(),
    };
    format!("'{}'", text.chars().map(spell).collect::<String>())
}

/// `before`, the peer's name and `after`, as a command that runs in the peer's namespace.
pub(super) fn at_peer(peer: &Peer, before: &str, after: &str) -> String {
    let enter = peer.namespace.as_ref().map_or_else(String::new, |path| {
        format!("nsenter --net={} ", quote(&path.to_string_lossy()))
    });
    format!("{enter}{before} {} {after}", quote(&peer.name))
}
