//! One file for each way in which a deletion hangs: it recognises the cause, and proposes its repairs.
//! `admission` sorts a refused write into its cause, so the files that it calls never ask it in turn.
//! Choosing among the repairs belongs in `plan`, and the wording of a finding in `report`.

pub mod admission;
pub mod api_unavailable;
mod awaited;
pub mod controller_fails;
pub mod conversion_down;
pub mod crd_terminating;
pub mod drain;
pub mod exemption;
pub mod finalizer;
pub mod invalid_object;
mod leader_lock;
pub mod not_progressing;
pub mod other;
pub mod pods;
pub mod policy_denied;
mod reinstall;
pub mod reported;
pub mod stranded;
mod unconverted;
pub mod versions;
pub mod waiting;
pub mod webhook_down;
