//! `bringup image build`. The work is mmdebstrap's, and `images/build/build.sh` says what it is asked.

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::cli::collect::stop_on_signal;
use crate::cli::context::{Context, read_baseline};
use crate::cli::installs::Installs;
use crate::cli::{CommandResult, Error, Exit};
use crate::config::baseline::Baseline;
use crate::config::provision::Arch;
use crate::config::provision::image::{Image, Installer};
use crate::config::provision::media::{PACKAGES, SUMS, columns};
use crate::model::SCHEMA;
use crate::model::name::Role;
use crate::model::text::{count, list};
use crate::render::{Files, Software, arch_of};
use crate::report::layout::table;

/// Each with the Debian package that has it.
const TOOLS: &[(&str, &str)] = &[
    ("mmdebstrap", "mmdebstrap"),
    ("depmod", "kmod"),
    ("cpio", "cpio"),
    ("xz", "xz-utils"),
    ("zstd", "zstd"),
    ("sfdisk", "fdisk"),
    ("mkfs.vfat", "dosfstools"),
    ("mcopy", "mtools"),
    ("mkfs.ext4", "e2fsprogs"),
];
/// A driver is compiled, perhaps under emulation.
const DEADLINE: Duration = Duration::from_secs(12 * 3600);

#[derive(clap::Args)]
pub struct Args {
    /// The image's name, or its definition
    #[arg(value_name = "NAME|FILE")]
    image: String,
    /// [default: that of the devices which use the image]
    #[arg(long)]
    arch: Option<Arch>,
    /// Take the versions from here [default: the baseline of the devices which use the image]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Make only the installer, as after adding to `modules`. It can be made for any architecture
    #[arg(long)]
    installer_only: bool,
}

pub async fn run(args: Args, context: &Context) -> CommandResult {
    let inventory = context.inventory()?;
    let installs = Installs::new(&inventory)?;
    let image = Arc::new(installs.images.image(&args.image)?);
    if image.definition.installer != Installer::Golden {
        let (label, installer) = (&image.label, image.definition.installer);
        return Err(Error::Usage(format!(
            "{label} is installed by {installer}, and has nothing to build; name a golden image"
        )));
    }
    let software = software(&args, &image, &installs)?;
    let folder = context
        .output
        .clone()
        .unwrap_or_else(|| image.media(software.arch));
    let mut inputs: Files = installs
        .images
        .files("build")?
        .into_iter()
        .map(|(name, source)| (name, source.text))
        .collect();
    let os = installs.templates.os(&software).map_err(Error::Usage)?;
    inputs.extend(
        os.into_iter()
            .map(|(path, text)| (format!("os/{path}"), text)),
    );
    check_machine(&folder)?;

    let trouble =
        |error: io::Error| Error::Own(format!("cannot build in {}: {error}", folder.display()));
    fs::create_dir_all(&folder).map_err(trouble)?;
    let mut work = tempfile::Builder::new()
        .prefix(".build-")
        .tempdir_in(&folder)
        .map_err(trouble)?;
    lay_out(work.path(), &inputs).map_err(trouble)?;
    let built = build(work.path(), &software, args.installer_only).await;
    // Removing the folder would reach through whatever is still mounted in it, such as /dev.
    let name = work
        .path()
        .file_name()
        .map(|name| name.to_string_lossy().into_owned())
        .unwrap_or_default();
    work.disable_cleanup(
        fs::read_to_string("/proc/self/mounts").is_ok_and(|mounts| mounts.contains(&name)),
    );
    built?;
    let sums = publish(&work.path().join("out"), &folder).map_err(trouble)?;

    let packages = columns(&fs::read_to_string(folder.join(PACKAGES)).unwrap_or_default());
    let sha256: serde_json::Map<_, _> = sums
        .iter()
        .map(|(sum, file)| (file.clone(), sum.as_str().into()))
        .collect();
    let json = json!({
        "schema": SCHEMA, "image": image.name, "arch": software.arch, "folder": folder,
        "package_count": packages.len(), "sha256": sha256,
    });
    context.tell(&json, || {
        let (name, packages) = (&image.name, count(packages.len(), "package"));
        let what = if args.installer_only {
            format!("the installer of {name}")
        } else {
            format!("{name}, of {packages},")
        };
        let rows = sums.iter().map(|(sum, file)| [file.clone(), sum.clone()]);
        format!(
            "Built {what} for {} in {}.\n\n{}",
            software.arch,
            folder.display(),
            table("", &["file", "sha256"], rows)
        )
    })?;
    Ok(Exit::Pass)
}

fn software(args: &Args, image: &Arc<Image>, installs: &Installs<'_>) -> Result<Software, Error> {
    let given = args.baseline.as_deref().map(read_baseline).transpose()?;
    let uses_it = |written: &str| {
        Path::new(written).file_stem() == Some(image.name.as_str().as_ref())
            || written == image.name.as_str()
    };
    let users = installs
        .inventory
        .devices
        .iter()
        .filter(|device| device.role == Role::Compute);
    let users = users
        .filter(|device| given.is_none() && device.provision.image.as_deref().is_some_and(uses_it));
    let mut wants: Vec<(Arch, Option<&Baseline>)> = Vec::new();
    for device in users {
        let baseline = installs.inventory.baseline(device);
        let arch = arch_of(*device.provision.arch, baseline, image)
            .map_err(|why| installs.error(&device.name, why))?;
        wants.extend(
            args.arch
                .is_none_or(|asked| asked == arch)
                .then_some((arch, baseline)),
        );
    }
    if wants.is_empty() {
        let baseline = given.as_ref().map(|file| &file.baseline);
        let unsure = |_| {
            Error::Usage(format!(
                "say with --arch which architecture to build {} for; a baseline's platform must agree",
                image.name
            ))
        };
        wants.push((
            arch_of(args.arch, baseline, image).map_err(unsure)?,
            baseline,
        ));
    }
    let all = wants
        .into_iter()
        .map(|(arch, baseline)| Software::new(image.clone(), arch, baseline));
    let mut all = all
        .collect::<Result<Vec<_>, _>>()
        .map_err(|why| Error::Usage(format!("{why}; --baseline names one")))?;
    all.dedup_by(|a, b| (a.arch, &a.pins) == (b.arch, &b.pins));
    <[Software; 1]>::try_from(all)
        .map(|[only]| only)
        .map_err(|_| {
            Error::Usage(format!(
                "the devices that use {} differ in architecture or pins; give --arch or --baseline",
                image.name
            ))
        })
}

fn search_path() -> std::ffi::OsString {
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin");
    path
}

fn check_machine(folder: &Path) -> Result<(), Error> {
    let is_there = |tool: &str| {
        std::env::split_paths(&search_path()).any(|folder| folder.join(tool).is_file())
    };
    let lacking: Vec<_> = TOOLS
        .iter()
        .filter(|(tool, _)| !is_there(tool))
        .map(|(_, package)| package)
        .collect();
    let has_others = folder.read_dir().is_ok_and(|mut all| {
        all.any(|it| it.is_ok_and(|it| !it.file_name().to_string_lossy().starts_with('.')))
    });
    Err(Error::Usage(match () {
        () if has_others && !folder.join(SUMS).exists() => {
            format!(
                "{} holds what bringup did not build; move that away",
                folder.display()
            )
        }
        () if !lacking.is_empty() => format!(
            "this machine lacks what builds an image; install {}",
            list(lacking)
        ),
        () if fs::metadata("/proc/self").is_ok_and(|own| own.uid() != 0) => {
            "an image is built as root; use sudo".into()
        }
        () => return Ok(()),
    }))
}

/// The modes become the image's, and apt downloads as a user of its own.
fn lay_out(work: &Path, inputs: &Files) -> io::Result<()> {
    let set_mode = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode));
    for (name, text) in inputs {
        let path = work.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&path, text)
            .and_then(|()| set_mode(&path, if name.contains("bin/") { 0o755 } else { 0o644 }))?;
        path.ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(work))
            .try_for_each(|folder| set_mode(folder, 0o755))?;
    }
    Ok(())
}

async fn build(work: &Path, software: &Software, is_installer_only: bool) -> Result<(), Error> {
    let (definition, stop) = (&software.image.definition, stop_on_signal()?);
    let own = software.image.build(software.arch).map_err(Error::Usage)?;
    let joined = |words: &[_], between| {
        words
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(between)
    };
    let trouble = |error: io::Error| Error::Own(format!("cannot run the build: {error}"));
    let mut command = tokio::process::Command::new("sh");
    command
        .arg("build.sh")
        .current_dir(work)
        .env("PATH", search_path())
        .env("LC_ALL", "C.UTF-8")
        .envs([
            (
                "ARCH",
                if software.arch == Arch::X86 {
                    "amd64"
                } else {
                    "arm64"
                },
            ),
            ("SUITE", definition.suite.as_deref().unwrap_or("")),
            (
                "COMPONENTS",
                &if definition.components.is_empty() {
                    "main".into()
                } else {
                    joined(&definition.components, ",")
                },
            ),
            ("MIRROR", own.mirror.as_deref().unwrap_or("")),
            ("FLAVOUR", &own.kernel),
            ("MODULES", &joined(&definition.modules, " ")),
            (
                "PARTS",
                if is_installer_only {
                    "installer"
                } else {
                    "all"
                },
            ),
        ]);
    command
        .stdin(Stdio::null())
        .stdout(io::stderr().as_fd().try_clone_to_owned().map_err(trouble)?)
        .process_group(0);
    let mut child = command.spawn().map_err(trouble)?;
    match stop
        .run_until_cancelled(tokio::time::timeout(DEADLINE, child.wait()))
        .await
    {
        Some(Ok(status)) if status.as_ref().is_ok_and(|status| status.success()) => Ok(()),
        Some(Ok(_)) => Err(Error::Own(
            "the build failed, and the lines above say why; the image is as it was".into(),
        )),
        ended => {
            // mmdebstrap unmounts what it has mounted, if it is asked to end and given time.
            let group = child
                .id()
                .map(|id| format!("kill -TERM -{id}; while kill -0 -{id}; do sleep 1; done"));
            let ending = tokio::process::Command::new("sh")
                .arg("-c")
                .args(group)
                .stderr(Stdio::null())
                .kill_on_drop(true)
                .status();
            _ = tokio::time::timeout(Duration::from_secs(120), async {
                tokio::join!(ending, child.wait())
            })
            .await;
            Err(ended.map_or(Error::Interrupted, |_| {
                Error::Own("the build took too long, and was ended".into())
            }))
        }
    }
}

/// The sums go last, so that a half-replaced image is refused. What was not built again keeps its old sum.
fn publish(out: &Path, folder: &Path) -> io::Result<Vec<(String, String)>> {
    let mut sums = columns(&fs::read_to_string(out.join(SUMS))?);
    sums.iter()
        .try_for_each(|(_, file)| fs::rename(out.join(file), folder.join(file)))?;
    let earlier = columns(&fs::read_to_string(folder.join(SUMS)).unwrap_or_default());
    let kept: Vec<_> = earlier
        .into_iter()
        .filter(|(_, file)| sums.iter().all(|(_, new)| new != file))
        .collect();
    sums.extend(kept);
    fs::write(
        folder.join(SUMS),
        sums.iter()
            .map(|(sum, file)| format!("{sum}  {file}\n"))
            .collect::<String>(),
    )
    .and(Ok(sums))
}
