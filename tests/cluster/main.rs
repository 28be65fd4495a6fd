//! The program, run as its users run it, against a real etcd, kube-apiserver and kube-controller-manager.

mod advice;
mod argo;
mod audit;
mod causes;
mod changes;
mod connection;
mod cost;
mod empty_cluster;
mod empty_operator;
mod errors;
mod faults;
mod fix;
mod gitops;
mod habits;
mod harness;
mod leaks;
mod log;
mod plans;
mod policies;
mod prompts;
mod races;
mod second_hand;
mod teardown;
mod verdicts;
mod waits;
mod writes;
