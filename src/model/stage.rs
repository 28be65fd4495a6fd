//! The order in which `teardown` and `empty` delete.

/// The stages of a teardown, of emptying a cluster and of emptying an operator, each in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Stage {
    #[strum(to_string = "1/5 GitOps objects")]
    GitOps,
    #[strum(to_string = "1/5 GitOps sources")]
    Sources,
    #[strum(to_string = "2/5 objects with finalizers")]
    Finalized,
    #[strum(to_string = "2/5 credentials with finalizers")]
    Credentials,
    #[strum(to_string = "3/5 workloads")]
    Workloads,
    #[strum(to_string = "3/5 pods")]
    Pods,
    #[strum(to_string = "4/5 claims and their volumes")]
    Claims,
    #[strum(to_string = "4/5 servers with disks")]
    Servers,
    #[strum(to_string = "5/5 the namespace")]
    Namespace,

    #[strum(to_string = "1/5 GitOps objects")]
    Suspension,
    #[strum(to_string = "2/5 what operators provisioned")]
    Provisioned,
    #[strum(to_string = "3/5 load balancers")]
    Balancers,
    #[strum(to_string = "4/5 workloads with disks")]
    Mounters,
    #[strum(to_string = "4/5 claims and their volumes")]
    Disks,
    #[strum(to_string = "4/5 objects whose cleanup is unknown")]
    Unknown,
    #[strum(to_string = "5/5 node pools")]
    Machines,
    #[strum(to_string = "5/5 what holds their drains")]
    Drains,
    #[strum(to_string = "5/5 node classes")]
    MachineClasses,
    #[strum(to_string = "5/5 GitOps objects")]
    ManualSync,

    #[strum(to_string = "1/3 GitOps objects")]
    Appliers,
    #[strum(to_string = "2/3 objects with its cleanups")]
    Operands,
    #[strum(to_string = "3/3 its settings and credentials")]
    Settings,
}
