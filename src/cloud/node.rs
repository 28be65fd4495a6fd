//! What the provider ID of a node, or the name of a cluster, says of where it runs.

use crate::catalog::Cloud;
use crate::model::ClusterId;

/// Where one node ran.
pub struct Node<'a> {
    pub cloud: Cloud,
    /// The project or subscription. A provider ID of AWS has no account.
    pub account: Option<&'a str>,
    pub zone: Option<&'a str>,
    /// The Azure resource group.
    pub group: Option<&'a str>,
    /// The id of an EC2 instance.
    pub instance: Option<&'a str>,
}

impl<'a> Node<'a> {
    pub fn parse(provider_id: &'a str) -> Option<Self> {
        let (scheme, path) = provider_id.split_once("://")?;
        let in_cloud = |cloud| Self {
            cloud,
            account: None,
            zone: None,
            group: None,
            instance: None,
        };
        Some(
            match (scheme, path.split('/').collect::<Vec<_>>().as_slice()) {
                // A node on Fargate has a longer path, and no instance.
                ("aws", ["", zone, rest @ ..]) => Self {
                    zone: Some(zone),
                    instance: rest
                        .first()
                        .copied()
                        .filter(|name| name.starts_with("i-") && is_plain(name)),
                    ..in_cloud(Cloud::Aws)
                },
                ("gce", [project, ..]) => Self {
                    account: Some(project),
                    ..in_cloud(Cloud::Google)
                },
                ("azure", ["", "subscriptions", subscription, rest @ ..]) => Self {
                    account: Some(subscription),
                    group: rest.get(1).copied(),
                    ..in_cloud(Cloud::Azure)
                },
                _ => return None,
            },
        )
    }
}

/// Whether a region, account or name may stand on a command line: it is no flag, path or `file://` address.
pub fn is_plain(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_alphanumeric())
        && value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c))
}

/// `eu-west-1` of `eu-west-1a`, and `us-west-2` of the local zone `us-west-2-lax-1a`.
pub fn aws_region(zone: &str) -> Option<&str> {
    let number = zone.find(|c: char| c.is_ascii_digit())?;
    let length = zone
        .get(number..)?
        .chars()
        .take_while(char::is_ascii_digit)
        .count();
    zone.get(..number + length)
}

/// The region and account in the context that `aws eks update-kubeconfig` makes. A context can be pointed anywhere, so
/// its server must be EKS's in that region.
pub fn eks_home(cluster: &ClusterId) -> Option<(&str, &str)> {
    let parts: Vec<&str> = cluster.context.as_deref()?.split(':').collect();
    let ["arn", _, "eks", region, account, _] = parts[..] else {
        return None;
    };
    let host = format!(".{region}.eks.amazonaws.com");
    cluster
        .server
        .as_ref()?
        .contains(&host)
        .then_some((region, account))
}
