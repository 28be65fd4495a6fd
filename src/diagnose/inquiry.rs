//! A context, with what one diagnosis works out only once.

use std::cell::OnceCell;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;

use super::context::Context;
use super::controller::Controllers;
use super::webhooks::{self, Hook};
use crate::model::Operation;
use crate::model::Resource;
use crate::snapshot::Acceptance;
use crate::snapshot::Memo;

/// One dry run speaks for like objects: the same type, namespace, operation and webhooks. With how many were tried.
type Samples<'a> = BTreeMap<(&'a Resource, Option<&'a str>, Operation, Vec<&'a str>), (Acceptance<'a>, usize)>;

pub struct Inquiry<'a> {
    context: Context<'a>,
    pub controllers: Controllers<'a>,
    hooks: Memo<Vec<Hook<'a>>>,
    pub samples: RefCell<Samples<'a>>,
    pub finalize_forbidden: OnceCell<bool>,
    /// The first dry runs of each operation on each type that no webhook sees, one for each namespace.
    pub unhooked: RefCell<BTreeMap<(&'a Resource, Operation), Vec<Acceptance<'a>>>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            controllers: Controllers::new(context),
            hooks: Memo::default(),
            samples: RefCell::default(),
            unhooked: RefCell::default(),
            finalize_forbidden: OnceCell::new(),
        }
    }

    pub fn hooks(&self) -> &[Hook<'a>] {
        self.view.remember(&self.hooks, || webhooks::all(self.view)).as_slice()
    }
}

impl<'a> Deref for Inquiry<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}
