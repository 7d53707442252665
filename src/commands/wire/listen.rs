//! `--listen`, for a switch and a standing lab.

use weir_config::Failure;
use weir_config::yaml::read_text;
use weir_http::{Guard, TcpEndpoint};

use crate::arguments::Listening;

/// Opens the TCP port if one is asked for, and says how to use it.
pub(super) fn open(arguments: &Listening) -> Result<Option<(TcpEndpoint, String)>, Failure> {
    let Some(address) = &arguments.listen else { return Ok(None) };
    let given = arguments.token_file.as_deref().map(read_text).transpose()?;
    let given =
        given.or_else(|| std::env::var("WEIR_TOKEN").ok()).map(|token| token.trim().to_owned());
    let endpoint = TcpEndpoint::open(address, Guard::new(given.clone(), &arguments.allow_host)?)?;
    // A token that the user keeps secret is not printed.
    let made_up = given.is_none().then(|| endpoint.guard.token());
    let about = format!(
        "the page is at {}\nlistening on http://{}; changes need {}",
        endpoint.url(made_up.map(|token| format!("token={token}")).as_deref()),
        endpoint.address,
        made_up.map_or("your token".into(), |token| format!("the token {token}")),
    );
    Ok(Some((endpoint, about)))
}
