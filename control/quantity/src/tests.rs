use std::fmt::Debug;

use proptest::prelude::*;

use super::*;

fn all_read_as<T: FromText + PartialEq + Debug>(spellings: &[&str], value: T) {
    for text in spellings {
        assert_eq!(T::from_text(text).as_ref(), Ok(&value), "{text}");
    }
}

fn refusal<T: FromText + Debug>(text: &str) -> String {
    T::from_text(text).unwrap_err()
}

#[test]
fn ordinary_spellings_agree() {
    let speeds = ["100G", "100Gbps", "100 Gb/s", "100g", "100GbE", "100000M", "0.1T", "100 Gbit/s"];
    all_read_as(&speeds, Rate(100_000_000_000));
    all_read_as(&["4KB", "4 kB", "4kb", "4000", "4_000 bytes", "4e3B", "0.004MB"], Bytes(4000));
    all_read_as(&["4KiB", "4 kib", "4Ki", "4096B"], Bytes(4096));
    all_read_as(
        &["50us", "50 µs", "50μs", "0.05ms", "50000ns", "5e-5s"],
        Duration::from_micros(50),
    );
    all_read_as(&["2km", "2000 m", "10us"], Cable(Duration::from_micros(10)));
    all_read_as(&["1/8", "1 / 8", "0.125", ".125", "12.5%", "12.5 %"], Ratio(0.125));
    let macs = ["02:00:00:00:0a:01", "02-00-00-00-0A-01", "0200.0000.0a01", "2:0:0:0:a:1"];
    all_read_as(&macs, Mac([2, 0, 0, 0, 10, 1]));
    all_read_as(&["3-5", "3,4,5", "5, 3-4"], Ranges::<0, 7>(vec![3, 4, 5]));
}

#[test]
fn what_could_mean_two_things_is_refused_with_both() {
    assert!(refusal::<Bytes>("12M").contains("12MB or 12MiB"));
    assert!(refusal::<Bytes>("12Mb").contains("bits or bytes"));
    assert!(refusal::<Bytes>("1,500KB").contains("decimals or thousands"));
    assert!(refusal::<Rate>("100").contains("no unit"));
    assert!(refusal::<Rate>("100GB/s").contains("bytes or bits"));
    assert!(refusal::<Duration>("5m").contains("5ms or 5min"));
    assert!(refusal::<Probability>("1").contains("1% or 100%"));
    assert!(refusal::<Probability>("5").contains("write 5%"));
}

#[test]
fn nonsense_is_refused() {
    assert!(refusal::<Bytes>("-1KB").contains("negative"));
    assert!(refusal::<Ratio>("_-2").contains("negative"));
    assert!(refusal::<Bytes>("1e30TB").contains("absurdly large"));
    assert!(refusal::<Rate>("0G").contains("lowest speed"));
    assert!(refusal::<Ratio>("1/0").contains("expected a number"));
    assert!(refusal::<Mac>("02:00:00:00:00").contains("MAC address"));
    assert!(refusal::<Ranges<0, 63>>("64").contains("outside 0 to 63"));
}

proptest! {
    #[test]
    fn any_text_gives_a_value_in_range_or_a_message(text in r"[0-9._e+/:%-]{0,8} ?[kKMGiBbpsmµİ/]{0,4}|\PC{0,12}") {
        prop_assert!(Bytes::from_text(&text).map_or(true, |size| size.0 as f64 <= MAX_SIZE));
        prop_assert!(Rate::from_text(&text).map_or(true, |rate| rate.0 >= 1000));
        prop_assert!(Cable::from_text(&text).map_or(true, |cable| cable.0.as_secs_f64() <= 1.0));
        prop_assert!(Probability::from_text(&text).map_or(true, |p| (0.0..=1.0).contains(&p.0)));
        prop_assert!(Mac::from_text(&text).is_err() || text.len() >= 11);
    }
}
