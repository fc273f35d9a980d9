//! The clusters of a stack, with one connection to each context.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio::sync::{Mutex, OnceCell};

use crate::cli::context::Context;
use crate::cluster::{self, Cluster, Endpoint};
use crate::engine::{Confirm, Question};
use crate::report::Result;
use crate::stack::Stack;
use crate::workflow::stack::{Host, Outline, StackWorkflow};

type Once<K, T> = RefCell<HashMap<K, Rc<OnceCell<T>>>>;

pub struct Sites {
    /// The command's own, pointed at the stack's context and namespace.
    home: Context,
    endpoints: Once<Option<String>, Result<Endpoint>>,
    clusters: Once<String, Result<Cluster>>,
    /// Held while a question stands, so that an answer cannot go to another.
    asking: Mutex<()>,
}

impl Sites {
    pub fn of(cx: &Context, stack: &Stack) -> Self {
        Self::new(cx, stack.context.as_deref(), stack.namespace.as_deref())
    }

    pub fn new(cx: &Context, context: Option<&str>, namespace: Option<&str>) -> Self {
        let mut home = cx.clone();
        home.connection.context = home.connection.context.or(context.map(str::to_owned));
        home.connection.namespace = home.connection.namespace.or(namespace.map(str::to_owned));
        Self { home, endpoints: RefCell::default(), clusters: RefCell::default(), asking: Mutex::new(()) }
    }

    pub fn workflow(&self) -> StackWorkflow<'_> {
        let (progress, interrupt) = (self.home.ui.stack_progress(), &self.home.signals.0);
        StackWorkflow { host: self, progress, confirm: self, interrupt }
    }

    /// An address or a credential on the command line is for the stack's own context, and never for another.
    pub async fn at(&self, context: Option<&str>) -> Context {
        let mut cx = self.home.clone();
        let Some(context) = context else { return cx };
        if !self.home_endpoint().await.is_ok_and(|home| home.context == context) {
            cx.connection = cx.connection.switched_to(context.to_owned());
            cx.connection.namespace.clone_from(&self.home.connection.namespace);
        }
        cx
    }

    async fn home_endpoint(&self) -> Result<Endpoint> {
        let cell = self.endpoints.borrow_mut().entry(None).or_default().clone();
        cell.get_or_init(async || Ok(self.home.settings().await?.endpoint)).await.clone()
    }

    async fn endpoint(&self, context: Option<&str>) -> Result<Endpoint> {
        let Some(name) = context else { return self.home_endpoint().await };
        let cell = self.endpoints.borrow_mut().entry(Some(name.to_owned())).or_default().clone();
        cell.get_or_init(async || Ok(self.at(context).await.settings().await?.endpoint)).await.clone()
    }
}

impl Host for Sites {
    fn connect<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, Result<Cluster>> {
        async move {
            let name = self.endpoint(context).await?.context;
            let cell = self.clusters.borrow_mut().entry(name).or_default().clone();
            cell.get_or_init(async || self.at(context).await.connect().await).await.clone()
        }
        .boxed_local()
    }

    fn namespace<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, String> {
        // Files can be read with no kubeconfig, so its faults wait until we connect.
        async move {
            let from_context = self.endpoint(context).await.ok().map(|endpoint| endpoint.namespace);
            self.home.connection.namespace.clone().or(from_context).unwrap_or_else(|| "default".to_owned())
        }
        .boxed_local()
    }

    fn contexts(&self) -> Vec<String> {
        cluster::contexts(&self.home.connection.options()).unwrap_or_default()
    }

    fn agree<'a>(&'a self, outline: &'a Outline) -> LocalBoxFuture<'a, Result<Option<bool>>> {
        self.home.ui.agree_to(outline).boxed_local()
    }
}

impl Confirm for Sites {
    fn ask<'a>(&'a self, question: Question<'a>) -> LocalBoxFuture<'a, Result<Option<bool>>> {
        async move {
            let _asking = self.asking.lock().await;
            self.home.ui.ask(question).await
        }
        .boxed_local()
    }
}
