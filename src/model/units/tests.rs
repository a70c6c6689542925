//! Tests of parsing and applying quantities and limits.

use super::*;

#[test]
fn limits_include_their_ends_and_never_nan() {
    let room: Limit<Celsius> = "18..27 C".parse().unwrap();
    assert!(room.allows(Celsius(18.0)) && room.allows(Celsius(27.0)));
    assert!(!room.allows(Celsius(27.1)) && !room.allows(Celsius(f64::NAN)));
    assert!(room.exceeded_by(Celsius(28.0)) && !room.exceeded_by(Celsius(3.0)));
}

#[test]
fn units_scale() {
    let feed: Limit<Watts> = "< 50 kW".parse().unwrap();
    assert_eq!("2 GiB/s".parse(), Ok(GBps(2.147_483_648)));
    assert!(feed.allows(Watts(49_999.0)) && !feed.allows(Watts(50_000.0)));
}

#[test]
fn a_limit_needs_a_direction_and_the_right_unit() {
    for text in [
        "27 C",
        "18..27",
        "<= 80 F",
        "27..18 C",
        "<= NaN C",
        "18,5..27 C",
        "0...27 C",
    ] {
        assert!(text.parse::<Limit<Celsius>>().is_err(), "{text}");
    }
    assert!("400 gb/s".parse::<Gbps>().is_err());
    assert_eq!("50 GB/s".parse(), Ok(Gbps(400.0)));
}
