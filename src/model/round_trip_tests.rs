//! Checks that evidence, and the small values that runs store, read back as they were written.

use std::fmt::Debug;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::checklist::{Answer, Attestation, Statement};
use super::evidence::{
    CommandEnd, CommandOutput, Evidence, Exchange, Failure, FailureKind, Hop, Reply, ServerKey, Via,
};
use super::mac::Mac;
use super::name::{Name, Role};
use super::schema::SCHEMA;
use super::units::{
    Celsius, GBps, Gbps, Gflops, GiB, Gigabytes, Limit, Micros, Number, Percent, Quantity, Seconds,
    Watts,
};
use crate::round_trip::{any_text, any_time, assert_round_trip};

const HOPS: &[Hop] = &[Hop::JumpHost, Hop::Bmc, Hop::Host, Hop::Command];

const FAILURE_KINDS: &[FailureKind] = &[
    FailureKind::Unreachable,
    FailureKind::Handshake,
    FailureKind::KeyChanged,
    FailureKind::KeyRefused,
    FailureKind::NoForwarding,
    FailureKind::LoginRejected,
    FailureKind::PasswordExpired,
    FailureKind::Busy,
    FailureKind::Lost,
    FailureKind::Interrupted,
];

/// Any finite float, of any size and precision.
fn any_float() -> impl Strategy<Value = f64> {
    any::<f64>().prop_filter("JSON has no NaN or infinity", |number| number.is_finite())
}

/// A number with up to three decimal places, like a sensor's reading or a timeout.
fn any_decimal() -> impl Strategy<Value = f64> {
    any::<i32>().prop_map(|thousandths| f64::from(thousandths) / 1e3)
}

/// JSON of any shape, as a BMC might send it.
fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any_decimal().prop_map(Value::from),
        any_text().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((any_text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

prop_compose! {
    fn any_failure()(
        hop in select(HOPS),
        kind in select(FAILURE_KINDS),
        detail in any_text(),
        via in select(&Via::BOTH[..]),
        address in any_text(),
        fingerprint in any_text(),
    ) -> Failure {
        Failure {
            offered: Some(Box::new(ServerKey { via, address, fingerprint })),
            ..Failure::new(hop, kind, detail)
        }
    }
}

fn any_reply() -> impl Strategy<Value = Reply> {
    prop_oneof![
        (any::<u16>(), any_json()).prop_map(|(status, body)| Reply::Http { status, body }),
        any_text().prop_map(|why| Reply::None { why }),
    ]
}

prop_compose! {
    fn any_exchange()(at in any_time(), millis in any::<u64>(), reply in any_reply()) -> Exchange {
        Exchange { at, millis, reply }
    }
}

fn any_command_end() -> impl Strategy<Value = CommandEnd> {
    prop_oneof![
        any::<i32>().prop_map(CommandEnd::Exited),
        any_decimal().prop_map(|seconds| CommandEnd::TimedOut { seconds }),
        Just(CommandEnd::TooLong),
        Just(CommandEnd::CutOff),
        any_text().prop_map(CommandEnd::HeldUpBy),
    ]
}

prop_compose! {
    fn any_command_output()(
        command in any_text(),
        at in any_time(),
        millis in any::<u64>(),
        end in any_command_end(),
        stdout in any_text(),
        stderr in any_text(),
    ) -> CommandOutput {
        CommandOutput { command, at, millis, end, stdout, stderr }
    }
}

fn any_evidence<T: Debug>(record: impl Strategy<Value = T>) -> impl Strategy<Value = Evidence<T>> {
    let records = vec((any_text(), record), 1..4);
    let fields = (any_time(), any::<bool>(), any_failure(), records);
    fields.prop_map(|(started, simulated, failure, records)| Evidence {
        schema: SCHEMA,
        started,
        simulated,
        failure: Some(failure),
        records: records.into_iter().collect(),
    })
}

/// Checks that every form of limit, in every unit of `Q`, reads back with the same bounds.
fn assert_limits_read_back<Q: Quantity + Debug>(low: f64, high: f64) {
    for (unit, _) in Q::UNITS {
        let texts = [
            format!("{low}..{high} {unit}"),
            format!("{low} {unit}..{high} {unit}"),
            format!(" <= {high} {unit} "),
            format!("<{high}{unit}"),
            format!("≥ {low} {unit}"),
            format!("> {low} {unit}"),
        ];
        for text in texts {
            let limit: Limit<Q> = text.parse().unwrap();
            assert_round_trip(&limit);
            let read: Limit<Q> = serde_json::from_value(json!(limit)).unwrap();
            assert_eq!(read.bounds(), limit.bounds(), "{text}");
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn bmc_evidence_reads_back(evidence in any_evidence(any_exchange())) {
        assert_round_trip(&evidence);
    }

    #[test]
    fn host_evidence_reads_back(evidence in any_evidence(any_command_output())) {
        assert_round_trip(&evidence);
    }

    /// Without its `float_roundtrip` feature, serde_json may change the last digit of a long float.
    #[test]
    fn any_float_reads_back_to_fifteen_digits(seconds in any_float()) {
        let written = serde_json::to_string(&CommandEnd::TimedOut { seconds }).unwrap();
        let Ok(CommandEnd::TimedOut { seconds: read }) = serde_json::from_str(&written) else {
            panic!("{written} did not read back");
        };
        let tolerance = (seconds.abs() * 1e-15).max(f64::MIN_POSITIVE);
        prop_assert!((read - seconds).abs() <= tolerance, "{} became {}", written, read);
    }

    #[test]
    fn limits_read_back(low in -1e6..1e6, width in 0.0..1e6) {
        let high = low + width;
        assert_limits_read_back::<Celsius>(low, high);
        assert_limits_read_back::<Percent>(low, high);
        assert_limits_read_back::<Watts>(low, high);
        assert_limits_read_back::<Gbps>(low, high);
        assert_limits_read_back::<GiB>(low, high);
        assert_limits_read_back::<Gigabytes>(low, high);
        assert_limits_read_back::<GBps>(low, high);
        assert_limits_read_back::<Micros>(low, high);
        assert_limits_read_back::<Gflops>(low, high);
        assert_limits_read_back::<Number>(low, high);
        assert_limits_read_back::<Seconds>(low, high);
    }

    #[test]
    fn names_read_back(text in "[a-zA-Z0-9][a-zA-Z0-9._-]{3,99}") {
        assert_round_trip(&text.parse::<Name>().unwrap());
    }

    #[test]
    fn mac_addresses_read_back(text in "[0-9a-fA-F][26aAeE](-[0-9a-fA-F]{2}){5}") {
        assert_round_trip(&text.parse::<Mac>().unwrap());
    }
}

#[test]
fn roles_read_back() {
    assert_round_trip(&[Role::Compute, Role::NvlinkSwitch, Role::PowerShelf]);
    assert_round_trip(&[Role::Pdu, Role::Cdu]);
}

#[test]
fn a_failure_keeps_its_stored_keys() {
    let failure = Failure::new(Hop::JumpHost, FailureKind::NoForwarding, "refused");
    let stored = json!({"hop": "jump_host", "trouble": "no_forwarding", "detail": "refused"});
    assert_eq!(json!(failure), stored);
    assert_round_trip(&failure);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_attestation_round_trips(text in any_text(), at in any_time()) {
        for answer in [Answer::Confirmed, Answer::NotMet, Answer::Withdrawn] {
            assert_round_trip(&Attestation {
                schema: SCHEMA,
                rack: "rack-a".parse().unwrap(),
                item: "ups".parse().unwrap(),
                text: text.clone(),
                statement: Statement {
                    answer,
                    by: text.clone(),
                    at,
                    operator: text.clone(),
                    note: Some(text.clone()),
                },
            });
        }
    }
}
