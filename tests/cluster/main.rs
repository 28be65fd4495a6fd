//! The program, run as its users run it, against a real etcd, kube-apiserver and kube-controller-manager.

mod advice;
mod argo;
mod audit;
mod causes;
mod changes;
#[cfg(target_os = "linux")]
mod clouds;
mod connection;
mod consent;
mod cost;
mod empty_cluster;
mod empty_operator;
mod errors;
mod evidence;
mod faults;
mod fix;
mod fleet;
mod gitops;
mod habits;
mod harness;
mod keeping;
mod leaks;
mod like_kubectl;
mod log;
mod managed_clusters;
mod plans;
mod policies;
mod prompts;
mod races;
mod real_cleanup;
#[cfg(target_os = "linux")]
mod real_node;
mod rescue;
mod second_hand;
mod secrets;
mod suggestions;
mod team_catalog;
mod teardown;
mod terminal;
mod unread;
mod verdicts;
mod waits;
mod writes;
