//! Any text is a value or gets a reason, and what a value prints as is read again.
#![no_main]

use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::Mac;
use weir_quantity::{Cable, FromText, Probability, Ratio, parse_bit_rate, parse_count};

fn read_twice<T: FromText + ToString>(text: &str) {
    match T::from_text(text) {
        Ok(value) => assert!(T::from_text(&value.to_string()).is_ok(), "{}", value.to_string()),
        Err(reason) => assert!(!reason.is_empty()),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    read_twice::<Bytes>(text);
    read_twice::<Rate>(text);
    read_twice::<Duration>(text);
    read_twice::<Mac>(text);
    assert!(Ratio::from_text(text).map_or(true, |ratio| ratio.0.is_finite()));
    assert!(Probability::from_text(text).map_or(true, |chance| (0.0..=1.0).contains(&chance.0)));
    let _ = (Cable::from_text(text), parse_count(text), parse_bit_rate(text));
});
