//! What is compared: everything about a device that stands still while nobody touches it.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::{BIOS, BOOT_ORDER, COUNTERS, FIRMWARE, LINKS, PCIE, SHAPE, SOFTWARE};
use crate::checks::{Observed, names_setting};
use crate::config::baseline::Baseline;
use crate::config::device::Device;
use crate::config::pin::Pin;
use crate::facts::bmc::{BmcFacts, Part};
use crate::facts::host::lspci::Kind;
use crate::facts::host::nvidia_smi::{Field, Gpu};
use crate::facts::host::{HostFacts, Version};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::text::glob;
use crate::run::Run;

pub const NONE: &str = "none";
pub const NO_SERIAL: &str = "no serial";
/// Counters under this name begin again at each boot, and a link may go down once as it comes up.
pub const LINK_COUNTERS: &str = "link counters";
pub const BOOT: &str = "boot";

/// One list of things that are read together.
pub struct Source {
    pub check: CheckId,
    /// Saved runs know it by this.
    pub name: &'static str,
    pub items: IndexMap<String, Item>,
    /// Why things may be missing from it, if they may.
    pub gap: Option<Unread>,
}

pub struct Item {
    pub value: Reading<String>,
    pub pin: Option<Pin>,
}

type Entry = (String, Item);

fn item(name: impl ToString, value: Reading<Option<impl ToString>>, pin: Option<&Pin>) -> Entry {
    let value = value.map(|value| value.map_or(NONE.into(), |value| value.to_string()));
    (
        name.to_string(),
        Item {
            value,
            pin: pin.cloned(),
        },
    )
}

fn plain(name: impl ToString, value: impl ToString) -> Entry {
    item(name, Ok(Some(value)), None)
}

fn exactly(value: Option<impl ToString>) -> Option<Pin> {
    Pin::new(vec![value?.to_string()]).ok()
}

fn listed<T>(listing: &Listing<T>, entry: impl Fn(&T) -> Option<Entry>) -> Listing<Entry> {
    Listing {
        items: listing.items.iter().filter_map(entry).collect(),
        gaps: listing.gaps.clone(),
    }
}

fn all(entries: Reading<impl IntoIterator<Item = Entry>>) -> Listing<Entry> {
    Listing::from(entries).flat_map(|entries| entries.into_iter().map(Ok).collect())
}

type Reader<F> = (CheckId, &'static str, fn(&F, &Baseline) -> Listing<Entry>);

static OF_ANY_BMC: &[Reader<BmcFacts>] = &[
    (FIRMWARE, "firmware", firmware),
    (check_ids::DRIFT_PARTS, "machine", |bmc, _| {
        Ok(item("the machine", Ok(bmc.identity.serial.as_ref()), None)).into()
    }),
    (check_ids::DRIFT_PARTS, "supplies", |bmc, _| {
        listed(&bmc.supplies, |bay| {
            serial(&bay.part).filter(|_| bay.is_fitted() && !bay.is_placeholder())
        })
    }),
];

static OF_A_SERVERS_BMC: &[Reader<BmcFacts>] = &[
    (BIOS, "BIOS settings", bios),
    (BOOT_ORDER, "boot order", |bmc, _| {
        all(Ok(bmc.boot.iter().map(|(name, value)| plain(name, value))))
    }),
    (check_ids::DRIFT_PARTS, "CPUs", |bmc, _| {
        listed(&bmc.cpus, serial)
    }),
    (check_ids::DRIFT_PARTS, "GPUs", |bmc, _| {
        listed(&bmc.gpus, serial)
    }),
    (check_ids::DRIFT_PARTS, "memory", |bmc, _| {
        listed(&bmc.dimms, serial)
    }),
    (check_ids::DRIFT_PARTS, "drives", |bmc, _| {
        listed(&bmc.drives, serial)
    }),
];

static OF_A_SWITCH: &[Reader<HostFacts>] = &[(SOFTWARE, "NVOS", |host, pins| {
    Ok(item(
        "nvos",
        host.nvos_version.clone().map(|version| Some(version.shown)),
        pins.software.nvos.as_ref(),
    ))
    .into()
})];

static OF_A_NODE: &[Reader<HostFacts>] = &[
    (FIRMWARE, "VBIOS", |host, pins| {
        each_gpu(
            host,
            pins,
            "VBIOS",
            |gpu| gpu.vbios.clone(),
            pins.gpu.vbios.as_ref(),
        )
    }),
    (FIRMWARE, "adapters' firmware", adapters),
    (SOFTWARE, "software", software),
    (SOFTWARE, "packages", packages),
    (SOFTWARE, "GPU settings", gpu_settings),
    (SHAPE, "shape", shape),
    (check_ids::DRIFT_PARTS, "GPUs on the host", |host, pins| {
        each_gpu(
            host,
            pins,
            "",
            |gpu| Ok(gpu.serial.clone()?.or(gpu.uuid.clone()?)),
            None,
        )
    }),
    (check_ids::DRIFT_PARTS, "NVMe drives", nvme),
    (LINKS, "ports", ports),
    (LINKS, "NVLinks", nvlinks),
    (PCIE, "PCIe links", pcie),
    (COUNTERS, BOOT, |host, _| {
        Ok(item(BOOT, host.boot.clone().map(Some), None)).into()
    }),
    (COUNTERS, "ECC", |host, pins| {
        each_gpu(
            host,
            pins,
            "uncorrectable ECC",
            |gpu| Ok(gpu.uncorrectable.clone()?.map(|n| n.to_string())),
            None,
        )
    }),
    (COUNTERS, "PCIe errors", pcie_errors),
    (COUNTERS, LINK_COUNTERS, link_counters),
    (COUNTERS, "media errors", media_errors),
];

pub fn sources(run: &Run, device: &Device, observed: &Observed) -> Vec<Source> {
    sources_of(|_| true, run, device, observed)
}

/// Serials and firmware: what every run keeps track of.
pub fn sighted(run: &Run, device: &Device, observed: &Observed) -> Vec<Source> {
    sources_of(
        |check| [check_ids::DRIFT_PARTS, FIRMWARE].contains(&check),
        run,
        device,
        observed,
    )
}

fn sources_of(
    is_wanted: fn(CheckId) -> bool,
    run: &Run,
    device: &Device,
    observed: &Observed,
) -> Vec<Source> {
    fn read<F>(
        &(check, name, reader): &Reader<F>,
        facts: Reading<&F>,
        baseline: &Baseline,
    ) -> Source {
        let listing = Listing::from(facts).flat_map(|facts| reader(facts, baseline));
        Source {
            check,
            name,
            items: listing.items.into_iter().collect(),
            gap: listing.gaps.into_iter().next(),
        }
    }
    let role = observed
        .platform()
        .map(|it| it.role)
        .filter(|role| *role != Role::Compute);
    let (of_bmc, of_host) = match role.unwrap_or(device.role) {
        Role::Compute => (OF_A_SERVERS_BMC, OF_A_NODE),
        Role::NvlinkSwitch => (&[][..], OF_A_SWITCH),
        Role::PowerShelf => Default::default(),
    };
    let of_bmc = OF_ANY_BMC
        .iter()
        .chain(of_bmc)
        .filter(|(check, ..)| observed.bmc.is_some() && is_wanted(*check));
    let of_host = of_host
        .iter()
        .filter(|(check, ..)| observed.host.is_some() && is_wanted(*check));
    let pins = run.pins(device);
    of_bmc
        .map(|it| read(it, observed.bmc(), pins))
        .chain(of_host.map(|it| read(it, observed.host(), pins)))
        .collect()
}

fn serial(part: &Part) -> Option<Entry> {
    Some(plain(
        &part.name,
        part.serial.as_deref().unwrap_or(NO_SERIAL),
    ))
}

fn firmware(bmc: &BmcFacts, baseline: &Baseline) -> Listing<Entry> {
    let pins = &baseline.firmware;
    let mut entries = all(Ok([item(
        "bmc",
        bmc.controller
            .as_ref()
            .map(|it| it.version.as_ref())
            .map_err(Into::into),
        pins.bmc.as_ref(),
    )]));
    entries.items.extend(
        bmc.bios_version
            .as_ref()
            .map(|version| item("bios", Ok(Some(version)), pins.bios.as_ref())),
    );
    entries.append(listed(&bmc.firmware, |entry| {
        let pin = pins
            .components
            .iter()
            .find(|(pattern, _)| entry.matches(pattern))
            .map(|(_, pin)| pin);
        let stands_for_bios = bmc
            .platform
            .is_some_and(|platform| platform.bios_firmware.contains(&entry.id.as_str()));
        let pin = pin.or(pins.bios.as_ref().filter(|_| stands_for_bios));
        entry
            .running
            .then(|| item(entry.lasting_name(), entry.version.clone(), pin))
    }));
    entries
        .gaps
        .extend(bmc.baseboard.clone().and_then(Result::err));
    entries
}

fn bios(bmc: &BmcFacts, baseline: &Baseline) -> Listing<Entry> {
    // Clocks move by themselves, and versions move with the firmware.
    static MOVES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d|\d\d/\d\d/\d{4}").expect("the pattern is fixed")
    });
    let settings = bmc
        .bios
        .as_ref()
        .map(|bios| bios.iter().flat_map(|bios| &bios.current))
        .map_err(Unread::from);
    let mut entries = all(settings.map(|settings| {
        let still =
            settings.filter(|(name, value)| !is_a_firmware_version(name) && !MOVES.is_match(value));
        let pin = |name: &str| {
            baseline
                .bios
                .iter()
                .find(|(pattern, _)| names_setting(pattern, name))
                .map(|(_, pin)| pin)
        };
        still.map(move |(name, value)| item(name, Ok(Some(value)), pin(name)))
    }));
    entries.items.push(item(
        "secure boot",
        bmc.secure_boot.clone(),
        exactly(baseline.security.secure_boot.map(|pin| pin.0)).as_ref(),
    ));
    entries
        .items
        .extend(bmc.tpm.as_ref().map(|tpm| plain("the TPM", &tpm.status)));
    entries
}

fn is_a_firmware_version(setting: &str) -> bool {
    setting.contains("Version")
        && !["tls", "tpm"]
            .iter()
            .any(|word| setting.to_lowercase().contains(word))
}

/// GPUs go by their address, since their numbers close up when one is lost.
fn each_gpu(
    host: &HostFacts,
    baseline: &Baseline,
    what: &str,
    value: impl Fn(&Gpu) -> Field<String>,
    pin: Option<&Pin>,
) -> Listing<Entry> {
    if has_no_gpus(host, baseline) {
        return Listing::default();
    }
    let name = |gpu: &Gpu| {
        format!(
            "GPU {} {what}",
            gpu.address
                .map_or(gpu.index.to_string(), |at| format!("at {at}"))
        )
    };
    all(host
        .smi
        .as_ref()
        .map(|smi| {
            smi.gpus
                .iter()
                .map(|gpu| item(name(gpu).trim_end(), value(gpu), pin))
        })
        .map_err(Into::into))
}

fn has_no_gpus(host: &HostFacts, baseline: &Baseline) -> bool {
    let none_on_the_bus = host
        .pci
        .as_ref()
        .is_ok_and(|all| all.iter().all(|function| function.kind != Kind::Gpu));
    host.smi.is_err() && (*baseline.gpu.count == Some(0) || none_on_the_bus)
}

fn adapters(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    let pin = |name: &str| {
        baseline
            .network
            .used()
            .find(|(port, ..)| port.trim_end_matches(":1") == name)?
            .2
            .firmware
            .as_ref()
    };
    let ports = host
        .network
        .as_ref()
        .map(|network| network.ports.iter().filter(|port| port.rdma))
        .map_err(Unread::from);
    all(ports.map(|ports| {
        ports.map(|port| item(&port.name, Ok(port.firmware.as_ref()), pin(&port.name)))
    }))
}

fn software(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    let (pins, shown) = (&baseline.software, |version: &Field<Version>| {
        version.clone().map(|version| version.map(|it| it.shown))
    });
    // The kernel's own name is in it, and is compared by itself.
    let words = |line: String| {
        Some(
            line.split_whitespace()
                .filter(|word| !word.starts_with("BOOT_IMAGE="))
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    let driver = if has_no_gpus(host, baseline) {
        Ok(None)
    } else {
        host.smi
            .as_ref()
            .map(|smi| Some(&smi.driver))
            .map_err(Unread::from)
    };
    let installed = host
        .installed_driver
        .as_ref()
        .map(|it| it.as_ref().map(|it| &it.version))
        .map_err(Unread::from);
    all(Ok([
        item(
            "os",
            host.os.clone().map(|os| Some(os.shown)),
            pins.os.as_ref(),
        ),
        item("dgx_os", shown(&host.dgx_os), pins.dgx_os.as_ref()),
        item(
            "kernel",
            host.kernel.clone().map(Some),
            pins.kernel.as_ref(),
        ),
        item("cmdline", host.cmdline.clone().map(words), None),
        item("driver", driver, pins.driver.as_ref()),
        item("installed driver", installed, pins.driver.as_ref()),
        item(
            "fabric_manager",
            shown(&host.fabric_manager),
            pins.fabric_manager.as_ref(),
        ),
        item("cuda", shown(&host.cuda), pins.cuda.as_ref()),
        item(
            "container_toolkit",
            shown(&host.container_toolkit),
            pins.container_toolkit.as_ref(),
        ),
        item("ofed", shown(&host.ofed), pins.ofed.as_ref()),
    ]))
}

fn gpu_settings(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    let switch = |is_on: &Field<bool>| {
        is_on
            .clone()
            .map(|it| it.map(|is_on| if is_on { "on" } else { "off" }.to_owned()))
    };
    let mut entries = each_gpu(
        host,
        baseline,
        "ECC",
        |gpu| switch(&gpu.ecc),
        exactly(Some("on")).as_ref(),
    );
    entries.append(each_gpu(
        host,
        baseline,
        "MIG",
        |gpu| switch(&gpu.mig),
        None,
    ));
    entries.append(each_gpu(
        host,
        baseline,
        "power limit",
        |gpu| Ok(gpu.power_limit.clone()?.map(|watts| watts.to_string())),
        None,
    ));
    entries
}

/// How much of each thing the host sees.
fn shape(host: &HostFacts, _: &Baseline) -> Listing<Entry> {
    let on_the_bus = |kind| {
        host.pci
            .as_ref()
            .map(|all| Some(all.iter().filter(|it| it.kind == kind).count()))
            .map_err(Unread::from)
    };
    let live = host.nvme.as_ref().map(|all| {
        Some(
            all.iter()
                .filter(|it| it.local && it.state == "live")
                .count(),
        )
    });
    let redirecting = host
        .pci_details
        .as_ref()
        .map(|all| Some(all.iter().filter(|it| it.redirects == Some(true)).count()));
    all(Ok([
        item(
            "CPU threads",
            host.cpu
                .as_ref()
                .map(|cpu| Some(cpu.threads))
                .map_err(Into::into),
            None,
        ),
        item(
            "memory",
            host.memory
                .clone()
                .map(|size| Some(format!("{} GiB", size.0.round()))),
            None,
        ),
        item("GPUs on the bus", on_the_bus(Kind::Gpu), None),
        item("live NVMe drives", live.map_err(Into::into), None),
        item(
            "ports that ACS redirects",
            redirecting.map_err(Into::into),
            None,
        ),
    ]))
}

fn packages(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    // Several kernels may be installed under one name.
    let mut versions: IndexMap<&String, Vec<&str>> = IndexMap::new();
    host.packages
        .iter()
        .flatten()
        .for_each(|(name, version)| versions.entry(name).or_default().push(version));
    let pin = |name: &str| {
        baseline
            .software
            .packages
            .iter()
            .find(|(pattern, _)| glob(pattern, name))
            .map(|(_, pin)| pin)
    };
    let entries = versions.into_iter().map(|(name, mut versions)| {
        versions.sort_unstable();
        item(
            format!("package {name}"),
            Ok(Some(versions.join(" "))),
            pin(name),
        )
    });
    all(host.packages.as_ref().map(|_| entries).map_err(Into::into))
}

/// Their names change from boot to boot, so they are one set of serials.
fn nvme(host: &HostFacts, _: &Baseline) -> Listing<Entry> {
    let serials = host.nvme.as_ref().map_err(Unread::from).map(|all| {
        let mut serials: Vec<String> = all
            .iter()
            .filter(|it| it.local)
            .filter_map(|it| Some(it.serial.as_ref()?.replace(' ', "_")))
            .collect();
        serials.sort();
        Some(serials.join(" ")).filter(|serials| !serials.is_empty())
    });
    Ok(item("NVMe drives", serials, None)).into()
}

/// Containers make and remove interfaces, so only RDMA ports, mapped ports and bonds count.
fn ports(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    Listing::from(host.network.as_ref().map_err(Unread::from)).flat_map(|network| {
        let mut entries = Vec::new();
        for port in &network.ports {
            let spec = baseline
                .network
                .used()
                .find(|(name, ..)| name.trim_end_matches(":1") == port.name)
                .map(|(.., spec)| spec);
            if port.rdma || spec.is_some() {
                // A port that is down shows a rate all the same.
                let state = if port.is_up() {
                    port.rate
                        .map_or("up".into(), |rate| format!("up at {rate}"))
                } else {
                    "down".into()
                };
                let up = spec.and_then(|spec| {
                    exactly(Some(
                        spec.rate
                            .map_or("up*".into(), |rate| format!("up at {rate}")),
                    ))
                });
                entries.push(item(&port.name, Ok(Some(state)), up.as_ref()));
                entries.push(item(
                    format!("{} link layer", port.name),
                    Ok(port.link),
                    exactly(spec.and_then(|spec| *spec.link)).as_ref(),
                ));
                entries.push(item(
                    format!("{} MTU", port.name),
                    Ok(port.mtu),
                    exactly(spec.and_then(|spec| *spec.mtu)).as_ref(),
                ));
            }
        }
        let members = network
            .bonds
            .iter()
            .flat_map(|(bond, members)| members.iter().map(move |member| (bond, member)));
        let state = |up: Option<bool>| Ok(up.map(|up| if up { "up" } else { "down" }));
        entries.extend(members.map(|(bond, member)| {
            item(
                format!("{} of {bond}", member.name),
                state(member.up),
                exactly(Some("up")).as_ref(),
            )
        }));
        all(Ok(entries))
    })
}

fn nvlinks(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    if has_no_gpus(host, baseline) {
        return Listing::default();
    }
    all(host.nvlinks.as_ref().map_err(Unread::from).map(|gpus| {
        gpus.iter().map(|gpu| {
            let (up, whole) = (
                gpu.links.iter().filter(|(_, rate)| rate.is_some()).count(),
                baseline.gpu.nvlinks.unwrap_or(gpu.links.len()),
            );
            item(
                format!("NVLinks of GPU {}", gpu.index),
                Ok(Some(format!("{up} up"))),
                exactly(Some(format!("{whole} up"))).as_ref(),
            )
        })
    }))
}

/// An idle link lowers its speed, and keeps its width.
fn pcie(host: &HostFacts, baseline: &Baseline) -> Listing<Entry> {
    let mut entries = each_gpu(
        host,
        baseline,
        "lanes",
        |gpu| Ok(gpu.link_width.clone()?.map(|lanes| lanes.to_string())),
        exactly(Some(baseline.pcie.gpu_width.unwrap_or(16))).as_ref(),
    );
    entries.append(all(host.pci_details.as_ref().map_err(Unread::from).map(
        |functions| {
            let own = functions
                .iter()
                .filter(|function| matches!(function.kind, Kind::Nic | Kind::Nvme));
            own.filter_map(|it| {
                Some(item(
                    format!("{} lanes", it.address),
                    Ok(Some(it.link?.lanes)),
                    exactly(it.capable.map(|link| link.lanes)).as_ref(),
                ))
            })
        },
    )));
    entries
}

fn pcie_errors(host: &HostFacts, _: &Baseline) -> Listing<Entry> {
    let name = |address, is_fatal| {
        format!(
            "{address} {} PCIe errors",
            if is_fatal { "fatal" } else { "uncorrectable" }
        )
    };
    all(host
        .pci_errors
        .as_ref()
        .map(|all| {
            all.iter()
                .map(|it| plain(name(it.address, it.fatal), it.count))
        })
        .map_err(Into::into))
}

fn link_counters(host: &HostFacts, _: &Baseline) -> Listing<Entry> {
    let lists = [
        Some(&host.port_counters),
        Some(&host.nvlink_errors).filter(|_| host.has_nvlinks()),
    ]
    .into_iter()
    .flatten();
    Listing::from_iter(lists.cloned()).flat_map(|counters| {
        all(Ok(counters
            .into_iter()
            .map(|(name, count)| plain(name, count))))
    })
}

fn media_errors(host: &HostFacts, _: &Baseline) -> Listing<Entry> {
    let drives = || host.nvme.iter().flatten().filter(|drive| drive.local);
    if host.nvme.is_ok() && drives().next().is_none() {
        return Listing::default();
    }
    listed(&host.nvme_health, |health| {
        let serial = drives()
            .find(|drive| drive.name == health.name)
            .and_then(|drive| drive.serial.as_ref());
        Some(plain(
            format!("drive {} media errors", serial.unwrap_or(&health.name)),
            health.media_errors,
        ))
    })
}
