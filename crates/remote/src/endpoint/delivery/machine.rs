//! Whether a program can run on the machine that `uname -sm` describes.

use std::fmt;

/// How much of a program's start says what it is built for.
pub(super) const HEADER: u64 = 20;

/// Each processor's number in an ELF file, and the starts of `uname`'s names for those that run it.
const PROCESSORS: &[(u16, &[&str])] = &[
    (3, &["i386", "i486", "i586", "i686", "x86_64", "amd64"]),
    (21, &["ppc64"]),
    (22, &["s390"]),
    (40, &["arm", "aarch64"]),
    (62, &["x86_64", "amd64"]),
    (183, &["aarch64", "arm64"]),
    (243, &["riscv"]),
    (258, &["loongarch"]),
];

#[derive(Debug, Clone, Copy)]
pub(super) enum Machine {
    Elf(&'static [&'static str]),
    MacOs,
    Windows,
}

impl Machine {
    /// `None` for a script, and for anything else that is not known.
    pub(super) fn of_program(header: &[u8]) -> Option<Self> {
        match *header {
            [0x7f, b'E', b'L', b'F', _, order, .., first, second] => {
                let bytes = if order == 1 { [first, second] } else { [second, first] };
                let number = u16::from_le_bytes(bytes);
                let (_, names) = PROCESSORS.iter().find(|(known, _)| *known == number)?;
                Some(Self::Elf(names))
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Some(Self::MacOs),
            [b'M', b'Z', ..] => Some(Self::Windows),
            _ => None,
        }
    }

    /// If the machine has not said what it is, the program may.
    pub(super) fn may_run_on(self, uname: &str) -> bool {
        let Some((system, processor)) = uname.split_once(' ') else { return true };
        match self {
            Self::Elf(names) => {
                system != "Darwin" && names.iter().any(|name| processor.starts_with(name))
            }
            Self::MacOs => system == "Darwin",
            Self::Windows => system.contains("_NT"),
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elf(names) => write!(f, "Linux on {}", names.first().unwrap_or(&"")),
            Self::MacOs => f.write_str("macOS"),
            Self::Windows => f.write_str("Windows"),
        }
    }
}
