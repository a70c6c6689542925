//! Shows that every configuration type that a run or a journal stores can be read back.

use proptest::prelude::*;
use proptest::sample::select;

use super::access::{Address, BmcAccess, PasswordSource, Route, SshAccess, SshConfig, Trust};
use super::baseline::BaselineFile;
use super::cabling::{CablingPlan, Link, LinkEnd};
use super::device::{Device, Facility};
use super::ports::LinkLayer;
use super::problem::Place;
use super::provision::Loader;
use super::provision::image::Installer;
use super::provision::network::{BondMode, IpoibMode};
use super::provision::word::{HostName, InterfaceName, PackageName, TextLine, Word};
use super::source::Source;
use crate::model::arch::Arch;
use crate::model::name::{Name, Role};
use crate::model::units::{Limit, Quantity, Watts};
use crate::round_trip::{any_text, assert_round_trip};

/// Stands in every field that holds a credential, or says where one is kept.
const SECRET: &str = "never-saved-because-it-is-a-secret";

fn any_name() -> impl Strategy<Value = Name> {
    "n[a-z0-9-]{0,10}[a-z0-9]".prop_map(|text| text.parse().unwrap())
}

/// A host name, an IPv4 address or an IPv6 address, with or without a port.
fn any_address() -> impl Strategy<Value = Address> {
    let host = prop_oneof![
        "[a-z][a-z0-9._-]{0,20}",
        any::<[u8; 4]>().prop_map(|octets| std::net::Ipv4Addr::from(octets).to_string()),
        any::<[u8; 16]>().prop_map(|octets| std::net::Ipv6Addr::from(octets).to_string()),
    ];
    (host, proptest::option::of(1..=u16::MAX)).prop_map(|(host, port)| Address { host, port })
}

fn any_password() -> impl Strategy<Value = PasswordSource> {
    select(vec![
        PasswordSource::Env(SECRET.into()),
        PasswordSource::File(SECRET.into()),
        PasswordSource::Folder(SECRET.into()),
        PasswordSource::List(SECRET.into(), Some("n1".parse().unwrap())),
        PasswordSource::Command {
            words: vec![SECRET.into()],
            folder: Some(SECRET.into()),
        },
        PasswordSource::Public(SECRET),
    ])
}

fn any_trust() -> impl Strategy<Value = Trust> {
    select(vec![
        Trust::FirstUse,
        Trust::Known,
        Trust::Fingerprint(SECRET.into()),
        Trust::Authority(SECRET.into()),
        Trust::Insecure,
    ])
}

fn any_ssh_config() -> impl Strategy<Value = SshConfig> {
    select(vec![
        SshConfig::Usual,
        SshConfig::File(SECRET.into()),
        SshConfig::None,
    ])
}

fn any_route() -> impl Strategy<Value = Route> {
    prop_oneof![
        Just(Route::Direct),
        any_ssh_access().prop_map(Route::Jump),
        any_ssh_config().prop_map(Route::Configured),
    ]
}

/// A range or any kind of bound, in any of the quantity's units.
fn any_limit<Q: Quantity + std::fmt::Debug>() -> impl Strategy<Value = Limit<Q>> {
    let forms = select(vec!["0..", "<= ", "< ", ">= ", "> "]);
    (forms, 1..1000_u32, 0..10_u8, select(Q::UNITS)).prop_map(|(form, whole, tenths, (unit, _))| {
        format!("{form}{whole}.{tenths} {unit}").parse().unwrap()
    })
}

prop_compose! {
    fn any_bmc_access()(
        address in any_address(),
        user in any_text(),
        system in any_text(),
        password in any_password(),
        certificate in any_trust(),
    ) -> BmcAccess {
        BmcAccess {
            address,
            user: Some(user),
            system: Some(system),
            password: Some(password),
            certificate,
        }
    }
}

prop_compose! {
    fn any_ssh_access()(
        address in any_address(),
        user in any_text(),
        sudo in any::<bool>(),
        password in any_password(),
        host_key in any_trust(),
        config in any_ssh_config(),
    ) -> SshAccess {
        SshAccess {
            address,
            user: Some(user),
            sudo,
            identity: Some(SECRET.into()),
            password: Some(password),
            host_key,
            config,
        }
    }
}

prop_compose! {
    fn any_facility()(
        inlet in any_limit(),
        inlet_sensor in any_text(),
        humidity in any_limit(),
        rise in any_limit(),
        rack_power in any_limit(),
        rack_heat in any_limit(),
        (voltage, circuit_load, phase_imbalance) in (any_limit(), any_limit(), any_limit()),
        (coolant_flow, coolant_supply, coolant_rise) in (any_limit(), any_limit(), any_limit()),
        (coolant_pressure, dew_point_margin) in (any_limit(), any_limit()),
        tenths_of_a_watt in 0..2_000_000_u32,
    ) -> Facility {
        Facility {
            inlet: Some(inlet),
            inlet_sensor: Some(inlet_sensor),
            humidity: Some(humidity),
            rise: Some(rise),
            rack_power: Some(rack_power),
            rack_heat: Some(rack_heat),
            device_power: Some(Watts(f64::from(tenths_of_a_watt) / 10.0)),
voltage: Some(voltage),
circuit_load: Some(circuit_load),
phase_imbalance: Some(phase_imbalance),
coolant_flow: Some(coolant_flow),
coolant_supply: Some(coolant_supply),
coolant_rise: Some(coolant_rise),
coolant_pressure: Some(coolant_pressure),
dew_point_margin: Some(dew_point_margin),
        }
    }
}

prop_compose! {
    fn any_device()(
        (name, rack, group) in (any_name(), any_name(), any_name()),
        (feed, served_rack) in (any_name(), any_name()),
        role in select(vec![Role::Compute, Role::NvlinkSwitch, Role::PowerShelf, Role::Pdu, Role::Cdu]),
        serial in any_text(),
        mac in "02(:[0-9a-f]{2}){5}",
        unit in any::<u8>(),
        baseline in any_text(),
        bmc in any_bmc_access(),
        ssh in any_ssh_access(),
        route in any_route(),
        facility in any_facility(),
    ) -> Device {
        Device {
            name,
            rack,
            role,
            serial: Some(serial),
            mac: Some(mac.parse().unwrap()),
            mac_error: Some("a duplicate".into()),
            unit: Some(unit),
            feed: Some(feed),
            serves: vec![served_rack],
            groups: vec![group],
            baseline: Some(baseline),
            readings: Some(super::access::ReadingsAccess {
                address: Some(bmc.address.clone()),
                command: None,
            }),
            bmc: Some(bmc),
            ssh: Some(ssh),
            route,
            facility,
            provision: Default::default(),
            addresses: vec![("eth0".to_owned().try_into().unwrap(), [192, 0, 2, 1].into())],
        }
    }
}

prop_compose! {
    fn any_link_end()(device in any_text(), port in any_text(), rack in any_text()) -> LinkEnd {
        LinkEnd { device, port, rack: Some(rack) }
    }
}

prop_compose! {
    fn any_link()(ends in [any_link_end(), any_link_end()], megabits in 1..2_000_000_u32) -> Link {
        let speed = Some(f64::from(megabits) / 1000.0);
        Link { ends, speed, id: Some(format!("C{megabits}")), place: Place::at_line("plan.csv", 2) }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_device_reads_back_and_is_saved_without_credentials(device in any_device()) {
        assert_round_trip(&device);
        prop_assert!(!serde_json::to_string(&device).unwrap().contains(SECRET));
    }

    #[test]
    fn a_device_with_nothing_optional_reads_back(name in any_name(), rack in any_name()) {
        assert_round_trip(&Device::bare(name, rack));
    }

    #[test]
    fn a_cabling_plan_reads_back(
        label in any_text(),
        links in proptest::collection::vec(any_link(), 1..4),
    ) {
        assert_round_trip(&CablingPlan { label, links, ..CablingPlan::default() });
    }

    #[test]
    fn text_for_rendered_files_reads_back(
        word in "[a-z0-9][a-z0-9_.,=+@%-]{0,20}",
        host in "[a-z0-9][a-z0-9.-]{0,20}",
        interface in "[a-z0-9][a-z0-9_.-]{0,14}",
        package in "[a-z][a-z0-9_.+-]{0,20}(\\{branch\\})?",
        line in "[!-?][ -?A-~]{0,40}",
    ) {
        assert_round_trip(&Word::try_from(word).unwrap());
        assert_round_trip(&HostName::try_from(host).unwrap());
        assert_round_trip(&InterfaceName::try_from(interface).unwrap());
        assert_round_trip(&PackageName::try_from(package).unwrap());
        assert_round_trip(&TextLine::try_from(line).unwrap());
    }
}

proptest! {
    // Each case parses a long baseline several times.
    #![proptest_config(ProptestConfig { cases: 8, ..crate::seeded() })]

    #[test]
    fn a_baseline_with_every_key_reads_back(
        driver in "[1-9]{1,3}\\.[0-9]0",
        note in "[ -~é]{0,20}",
    ) {
        let text = include_str!("baseline/every_key.yaml").replace("DRIVER", &driver);
        let source = Source::from_text("site.yaml", format!("{text}# {note}\n"));
        let file = BaselineFile::parse(source, &["dgx-h100"]).unwrap();
        assert_round_trip(&file);

        let read: BaselineFile = serde_json::from_value(serde_json::json!(file)).unwrap();
        prop_assert_eq!(format!("{:?}", read.baseline), format!("{:?}", file.baseline));
        // The version's trailing zero would be lost if it were ever read as a number.
        prop_assert_eq!(read.baseline.software.driver.as_ref().unwrap().to_string(), driver);
    }
}

#[test]
fn every_fixed_choice_reads_back() {
    assert_round_trip(&[Arch::X86, Arch::Arm64]);
    assert_round_trip(&[Loader::Ipxe, Loader::Grub]);
    assert_round_trip(&[LinkLayer::Infiniband, LinkLayer::Ethernet]);
    assert_round_trip(&[IpoibMode::Datagram, IpoibMode::Connected]);
    assert_round_trip(&[
        Installer::Golden,
        Installer::Autoinstall,
        Installer::Kickstart,
    ]);
    assert_round_trip(&[
        BondMode::Lacp,
        BondMode::ActiveBackup,
        BondMode::BalanceXor,
        BondMode::BalanceRr,
        BondMode::BalanceTlb,
        BondMode::BalanceAlb,
    ]);
}
