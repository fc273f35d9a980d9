//! A TCP relay on loopback that a test can stall, unplug and plug in again. TLS and HTTP/2 pass through it as they are.

use std::net::SocketAddr;

use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::support::Cluster;

#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// The open connections stay open and carry nothing more. New ones work.
    Stall,
    /// The open connections close, and new ones are refused.
    Unplug,
    PlugIn,
}

pub struct Wire {
    /// For `--server`.
    pub url: String,
    orders: mpsc::UnboundedSender<(Order, oneshot::Sender<()>)>,
}

impl Wire {
    pub fn start(app: &Cluster) -> Self {
        let server: SocketAddr = app.server().trim_start_matches("https://").parse().unwrap();
        assert!(server.ip().is_loopback(), "the wire needs a cluster on loopback");
        let socket = bound(SocketAddr::from(([127, 0, 0, 1], 0)));
        let (orders, received) = mpsc::unbounded_channel();
        let wire = Self { url: format!("https://{}", socket.local_addr().unwrap()), orders };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve(socket, server, received)));
        wire.order(Order::PlugIn);
        wire
    }

    /// Returns once the order is carried out.
    pub fn order(&self, order: Order) {
        let (done, is_done) = oneshot::channel();
        self.orders.send((order, done)).unwrap();
        is_done.blocking_recv().unwrap();
    }
}

/// Until it listens, it refuses connections and keeps the port from other tests.
fn bound(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.set_reuseport(address.port() != 0).unwrap();
    socket.bind(address).unwrap();
    socket.set_reuseport(true).unwrap();
    socket
}

async fn serve(port: TcpSocket, server: SocketAddr, mut orders: mpsc::UnboundedReceiver<(Order, oneshot::Sender<()>)>) {
    let (mut listener, mut connections, mut stall) =
        (None::<tokio::net::TcpListener>, JoinSet::new(), CancellationToken::new());
    loop {
        tokio::select! {
            Some((client, _)) = async { listener.as_ref()?.accept().await.ok() } => {
                connections.spawn(carry(client, server, stall.clone()));
            }
            order = orders.recv() => {
                let Some((order, done)) = order else { return };
                match order {
                    Order::Stall => std::mem::take(&mut stall).cancel(),
                    Order::Unplug => {
                        listener = None;
                        connections.shutdown().await;
                    }
                    Order::PlugIn => listener = Some(bound(port.local_addr().unwrap()).listen(512).unwrap()),
                }
                _ = done.send(());
            }
        }
    }
}

async fn carry(mut client: TcpStream, server: SocketAddr, stall: CancellationToken) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    [&client, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
    if stall.run_until_cancelled(tokio::io::copy_bidirectional(&mut client, &mut server)).await.is_none() {
        std::future::pending::<()>().await;
    }
    Ok(())
}
