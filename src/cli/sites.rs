//! The clusters of a run, with one connection to each context.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio::sync::OnceCell;

use crate::cli::context::Context;
use crate::cluster::{self, Cluster, Endpoint};
use crate::report::Result;
use crate::stack::Stack;
use crate::workflow::Site;
use crate::workflow::stack::Host;

type OncePer<K, T> = RefCell<HashMap<K, Rc<OnceCell<T>>>>;

pub struct Sites {
    /// The command's own, pointed at the stack's context and namespace.
    home: Context,
    endpoints: OncePer<Option<String>, Result<Endpoint>>,
    clusters: OncePer<String, Result<Cluster>>,
}

impl Sites {
    pub fn of(cx: &Context, stack: &Stack) -> Self {
        Self::new(cx, stack.context.as_deref(), stack.namespace.as_deref())
    }

    pub fn new(cx: &Context, context: Option<&str>, namespace: Option<&str>) -> Self {
        let mut home = cx.clone();
        home.connection.context = home.connection.context.or(context.map(str::to_owned));
        home.connection.namespace = home.connection.namespace.or(namespace.map(str::to_owned));
        Self { home, endpoints: RefCell::default(), clusters: RefCell::default() }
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
    fn site<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, Result<Site>> {
        async move {
            let name = self.endpoint(context).await?.context;
            let cell = self.clusters.borrow_mut().entry(name).or_default().clone();
            let cluster = cell.get_or_init(async || self.at(context).await.connect().await).await.clone()?;
            Ok(Site { context: context.map(str::to_owned), cluster })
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

    fn current_context(&self) -> Result<Option<String>> {
        cluster::current_context(&self.home.connection)
    }

    fn contexts(&self) -> Vec<String> {
        cluster::contexts(&self.home.connection).unwrap_or_default()
    }
}
