//! Lists a package's cargo features, and what each turns on, from `cargo metadata`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    name: String,
    /// The registries that it may be published to. `None` means any.
    publish: Option<Vec<String>>,
    features: BTreeMap<String, Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Package {
    /// The name of its library, if it has one and is published.
    pub fn published_library(&self) -> Option<&str> {
        if self.publish.is_some() {
            return None;
        }
        let library = self.targets.iter().find(|target| target.kind == ["lib"])?;
        Some(&library.name)
    }
}

/// A line for each feature, and one for each feature that it turns on, directly or through others.
pub fn list(package: &Package, workspace: &Metadata) -> Vec<String> {
    let mut lines = Vec::new();
    for feature in package.features.keys() {
        lines.push(format!("feature {feature}"));
        for other in turned_on_by(feature, package, workspace) {
            lines.push(format!("feature {feature} turns on {other}"));
        }
    }
    lines
}

/// Only features of the workspace's packages count. Which crates a feature pulls in, and which
/// third-party features, may change.
fn turned_on_by(feature: &str, package: &Package, workspace: &Metadata) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut to_visit: Vec<&String> = package.features[feature].iter().collect();
    while let Some(entry) = to_visit.pop() {
        if let Some((dependency, its_feature)) = entry.split_once('/') {
            let dependency = dependency.trim_end_matches('?');
            if workspace.packages.iter().any(|member| member.name == dependency) {
                found.insert(format!("{dependency}/{its_feature}"));
            }
        } else if let Some(entries) = package.features.get(entry)
            && found.insert(entry.clone())
        {
            to_visit.extend(entries);
        }
    }
    found
}
