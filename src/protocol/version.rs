//! MCP's revisions.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
pub enum Version {
    #[serde(rename = "2024-11-05")]
    V2024_11_05,
    #[serde(rename = "2025-03-26")]
    V2025_03_26,
    #[serde(rename = "2025-06-18")]
    V2025_06_18,
    #[serde(rename = "2025-11-25")]
    V2025_11_25,
    #[serde(rename = "2026-07-28")]
    V2026_07_28,
}

impl Version {
    pub const ALL: [Self; 5] = [
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|version| version.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        [
            "2024-11-05",
            "2025-03-26",
            "2025-06-18",
            "2025-11-25",
            "2026-07-28",
        ][self as usize]
    }

    /// Whether each request carries its own metadata, with no handshake.
    pub fn is_modern(self) -> bool {
        self >= Self::V2026_07_28
    }
}

/// The revisions that one server speaks.
#[derive(Clone, Copy, Debug)]
pub struct Versions(u8);

impl Versions {
    pub fn contains(self, version: Version) -> bool {
        self.0 & (1 << version as u8) != 0
    }

    /// Newest first.
    pub fn modern(self) -> Vec<Version> {
        self.newest_first()
            .filter(|version| version.is_modern())
            .collect()
    }

    /// Newest first.
    pub fn handshake(self) -> Vec<Version> {
        self.newest_first()
            .filter(|version| !version.is_modern())
            .collect()
    }

    pub fn newest_first(self) -> impl Iterator<Item = Version> {
        Version::ALL
            .into_iter()
            .rev()
            .filter(move |version| self.contains(*version))
    }
}

impl FromIterator<Version> for Versions {
    fn from_iter<I: IntoIterator<Item = Version>>(versions: I) -> Self {
        Self(
            versions
                .into_iter()
                .fold(0, |bits, version| bits | 1 << version as u8),
        )
    }
}
