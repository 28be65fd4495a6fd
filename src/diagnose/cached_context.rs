//! A context, with what one diagnosis works out only once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use super::admission::webhooks::{self, Hook};
use super::context::Context;
use super::controller::Controllers;
use super::inventory::contents::{self, Contents};
use crate::model::{Object, Operation, Resource};
use crate::snapshot::{Acceptance, Memo};

/// One dry run speaks for the objects of the same type, namespace, operation and webhooks. With how many were tried.
type Samples<'a> =
    BTreeMap<(&'a Resource, Option<&'a str>, Operation, Vec<&'a str>), (Acceptance<'a>, usize)>;

/// A `Context`, with the results that all targets of one diagnosis share.
pub struct CachedContext<'a> {
    context: Context<'a>,
    pub controllers: Controllers<'a>,
    hooks: Memo<Vec<Hook<'a>>>,
    contents: RefCell<BTreeMap<String, Option<Rc<Contents<'a>>>>>,
    /// The workloads that are named after each storage driver.
    pub drivers: RefCell<BTreeMap<String, Vec<&'a Object>>>,
    /// The volumes of each namespace's claims.
    pub volumes: Memo<BTreeMap<&'a str, Vec<&'a Object>>>,
    pub samples: RefCell<Samples<'a>>,
    pub finalize_forbidden: OnceCell<bool>,
    /// The first dry runs of each operation on each type that no webhook sees, one for each namespace.
    pub unhooked: RefCell<BTreeMap<(&'a Resource, Operation), Vec<Acceptance<'a>>>>,
}

impl<'a> CachedContext<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            controllers: Controllers::new(context),
            hooks: Memo::default(),
            contents: RefCell::default(),
            drivers: RefCell::default(),
            volumes: Memo::default(),
            samples: RefCell::default(),
            unhooked: RefCell::default(),
            finalize_forbidden: OnceCell::new(),
        }
    }

    /// `None` while some of it has only been asked for.
    pub fn contents(&self, namespace: &str) -> Option<Rc<Contents<'a>>> {
        let mut known = self.contents.borrow_mut();
        known
            .entry(namespace.into())
            .or_insert_with(|| contents::read(self, namespace).map(Rc::new))
            .clone()
    }

    pub fn hooks(&self) -> &[Hook<'a>] {
        self.view
            .remember(&self.hooks, || webhooks::all(self.view))
            .as_slice()
    }
}

impl<'a> Deref for CachedContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}
