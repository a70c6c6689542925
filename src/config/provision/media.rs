//! The large files that nodes download: boot loaders, and an image's kernel, initrd and payload.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};

use super::image::{Image, Images, Installer};
use super::{Arch, Loader};
use crate::config::source::{decode, read_limited};

pub const SUMS: &str = "SHA256SUMS";
pub const PACKAGES: &str = "packages.tsv";

/// Where Debian, Ubuntu and RHEL install them.
const LOADERS: &[(Loader, Arch, &[&str])] = &[
    (
        Loader::Ipxe,
        Arch::X86,
        &[
            "/usr/lib/ipxe/snponly.efi",
            "/usr/share/ipxe/ipxe-snponly-x86_64.efi",
        ],
    ),
    (
        Loader::Ipxe,
        Arch::Arm64,
        &[
            "/usr/lib/ipxe/ipxe-arm64.efi",
            "/usr/share/ipxe/arm64-efi/snponly.efi",
        ],
    ),
    (
        Loader::Grub,
        Arch::X86,
        &["/usr/lib/grub/x86_64-efi/monolithic/grubnetx64.efi"],
    ),
    (
        Loader::Grub,
        Arch::Arm64,
        &["/usr/lib/grub/arm64-efi/monolithic/grubnetaa64.efi"],
    ),
];

pub fn loader_name(loader: Loader, arch: Arch) -> String {
    format!("{loader}-{arch}.efi")
}

/// Those that this machine has, by the names that DHCP gives out.
pub fn loaders(images: &Images) -> BTreeMap<String, PathBuf> {
    let find = |(loader, arch, usual): &(Loader, Arch, &[&str])| {
        let name = loader_name(*loader, *arch);
        let mut places = [images.folder.join("loaders").join(&name)]
            .into_iter()
            .chain(usual.iter().map(Into::into));
        Some((name, places.find(|path| path.is_file())?))
    };
    LOADERS.iter().filter_map(find).collect()
}

pub fn names(installer: Installer) -> &'static [&'static str] {
    match installer {
        Installer::Golden => &["kernel", "initrd", "disk.raw.zst"],
        Installer::Autoinstall => &["kernel", "initrd", "os.iso"],
        Installer::Kickstart => &["kernel", "initrd"],
    }
}

pub struct Media {
    pub files: BTreeMap<String, PathBuf>,
    /// Of each of `files`.
    pub sha256: BTreeMap<String, String>,
    /// What a golden image holds, each with its version.
    pub packages: BTreeMap<String, String>,
}

pub enum Unfit {
    Missing(String),
    Spoilt(String),
}

impl Media {
    /// Reads every file through. A vendor's need not come with sums, and are held to any that they have.
    pub fn read(image: &Image, arch: Arch) -> Result<Self, Unfit> {
        let (folder, is_golden) = (
            image.media(arch),
            image.definition.installer == Installer::Golden,
        );
        let remedy = match is_golden {
            true => format!(
                "make it with `bringup image build {} --arch {arch}`",
                image.name
            ),
            false => "copy it there from the vendor's install media".into(),
        };
        let missing = |path: &Path, error: io::Error| {
            let why = if error.kind() == io::ErrorKind::NotFound {
                "is missing".into()
            } else {
                format!("cannot be read: {error}")
            };
            Unfit::Missing(format!("{} {why}; {remedy}", path.display()))
        };
        let table = |name: &str| match read_limited(&folder.join(name), 16 << 20) {
            Err(error) if !is_golden && error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read
                .map(|bytes| columns(&decode(&bytes)))
                .map_err(|error| missing(&folder.join(name), error)),
        };
        let (sums, packages) = (table(SUMS)?, table(PACKAGES)?.into_iter().collect());
        let mut media = Self {
            files: BTreeMap::new(),
            sha256: BTreeMap::new(),
            packages,
        };
        for name in names(image.definition.installer) {
            let path = folder.join(name);
            let found = sha256_of(&path).map_err(|error| missing(&path, error))?;
            let listed = sums
                .iter()
                .find(|(_, file)| file.trim_start_matches('*') == *name);
            if listed.map_or(is_golden, |(sum, _)| !sum.eq_ignore_ascii_case(&found)) {
                let path = path.display();
                return Err(Unfit::Spoilt(format!(
                    "{path} has the sha256 {found}, and not that in {SUMS}; {remedy}"
                )));
            }
            media.files.insert(
                (*name).into(),
                std::path::absolute(&path).map_err(|error| missing(&path, error))?,
            );
            media.sha256.insert((*name).into(), found);
        }
        Ok(media)
    }
}

pub fn columns(text: &str) -> Vec<(String, String)> {
    let rows = text
        .lines()
        .filter_map(|line| line.split_once(char::is_whitespace));
    rows.map(|(first, rest)| (first.into(), rest.trim().into()))
        .collect()
}

fn sha256_of(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let (mut file, mut hash, mut buffer) =
        (File::open(path)?, Context::new(&SHA256), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(data_encoding::HEXLOWER.encode(hash.finish().as_ref())),
            length => hash.update(&buffer[..length]),
        }
    }
}
