//! An HTTP proxy on loopback, which asks a rule what to do with each request for the real API server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use http::{HeaderMap, HeaderName, Method, header};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Background, Cluster, Fields};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub enum Fate {
    Pass,
    /// The server never sees the request, and the connection closes.
    Drop,
    /// The server never sees the request, and the client gets this code and body.
    Answer(u16, Value),
    /// The server carries the request out, and the connection closes with no reply.
    LoseReply,
    /// The server carries the request out, and this runs before the client hears of it.
    HoldReply(Box<dyn FnOnce()>),
}

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    /// Adds TLS, without which no credential is sent.
    front: Mutex<Option<Background>>,
}

struct Shared {
    runtime: Runtime,
    client: kube::Client,
    rule: Mutex<Arc<Rule>>,
    carried_out: Mutex<Vec<Request>>,
    is_closed: AtomicBool,
}

/// It runs on the request's own thread, so it may block.
type Rule = dyn Fn(&Request) -> Fate + Send + Sync;

impl Request {
    pub fn is(&self, method: Method, path_part: &str) -> bool {
        self.method == method && self.path.contains(path_part)
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    /// Whether it changes something. The lock's heartbeats, which come by the clock, do not count.
    pub fn is_write(&self) -> bool {
        let is_question = self.path.contains("dryRun=") || self.path.contains("/selfsubject");
        self.method != Method::GET && !is_question && !self.is(Method::PATCH, "/leases/")
    }

    pub fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The name of the object in its body.
    pub fn name(&self) -> String {
        serde_json::from_slice::<Value>(&self.body).unwrap_or_default().text("metadata.name").to_owned()
    }

    /// The same for a request and its repeats.
    pub fn identity(&self) -> (Method, String, Vec<u8>) {
        (self.method.clone(), self.path.clone(), self.body.clone())
    }

    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
        let (method, path) = (words.next().unwrap().parse().unwrap(), words.next().unwrap().to_owned());
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers = fields.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let mut request = Self { method, path, headers, body: Vec::new() };
        request.body.resize(request.header(header::CONTENT_LENGTH).parse().unwrap_or(0), 0);
        reader.read_exact(&mut request.body).map(|()| request)
    }
}

impl Fate {
    pub fn refuse(code: u16, message: &str) -> Self {
        Self::Answer(code, status(code, message))
    }
}

pub fn status(code: u16, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message})
}

impl Proxy {
    /// Passes everything on, until it is given a rule. Commands use it with `--kubeconfig proxy.config`.
    pub fn start(app: &Cluster) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let (kubeconfig, options) = (serde_json::from_value(app.kubeconfig()).unwrap(), Default::default());
            let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
            kube::Client::try_from(config).unwrap()
        });
        let rule: Mutex<Arc<Rule>> = Mutex::new(Arc::new(|_: &Request| Fate::Pass));
        let shared = Arc::new(Shared { runtime, client, rule, carried_out: Mutex::default(), is_closed: false.into() });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), shared: shared.clone(), front: None.into() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(Ordering::SeqCst)) {
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(&stream));
            }
        });
        proxy.log_in_as(app, &json!({}));
        proxy
    }

    /// Sets the `user` of `proxy.config`. Only a rule sees that credential: the server gets the test's own.
    pub fn log_in_as(&self, app: &Cluster, user: &Value) {
        let mut config = app.kubeconfig();
        config["clusters"][0]["cluster"] = json!({"server": format!("http://{}", self.address)});
        if *user != json!({}) {
            let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout front.key";
            app.program("openssl", &format!("req -x509 {key} -subj /CN=front -out front.crt")).succeeds();
            let options = format!("--tls front --front --to {}", self.address.port());
            let mut front = app.program(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/mock"), &options).spawn();
            let server = format!("https://127.0.0.1:{}", front.expect("\n").so_far().stdout.trim());
            config["clusters"][0]["cluster"] = json!({"server": server, "insecure-skip-tls-verify": true});
            *self.front.lock().unwrap() = Some(front);
        }
        config["users"][0]["user"] = user.clone();
        app.write("proxy.config", config);
    }

    pub fn rule(&self, rule: impl Fn(&Request) -> Fate + Send + Sync + 'static) {
        *self.shared.rule.lock().unwrap() = Arc::new(rule);
    }

    /// The writes that the server has accepted since the last call.
    pub fn take_writes(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.carried_out.lock().unwrap())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    /// One request a connection.
    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = Request::read(stream)?;
        let rule = self.rule.lock().unwrap().clone();
        let fate = rule(&request);
        match &fate {
            Fate::Drop => return Ok(()),
            Fate::Answer(code, body) => {
                write_head(stream, *code, "application/json")?;
                return [format!("{body}\n").as_bytes(), b""].iter().try_for_each(|data| write_chunk(stream, data));
            }
            _ => {}
        }
        let mut upstream = http::Request::builder().method(&request.method).uri(&request.path);
        for name in [header::ACCEPT, header::CONTENT_TYPE].into_iter().filter(|name| request.headers.contains_key(name))
        {
            upstream = upstream.header(name.clone(), request.header(name));
        }
        let upstream = upstream.body(request.body.clone().into()).unwrap();
        let reply = self.runtime.block_on(self.client.send(upstream)).map_err(io::Error::other)?;
        if reply.status().is_success() && request.is_write() {
            self.carried_out.lock().unwrap().push(request);
        }
        match fate {
            Fate::LoseReply => return Ok(()),
            Fate::HoldReply(meanwhile) => meanwhile(),
            _ => {}
        }
        let content_type =
            reply.headers().get(header::CONTENT_TYPE).map_or("text/plain", |kind| kind.to_str().unwrap());
        write_head(stream, reply.status().as_u16(), content_type)?;
        let mut body = reply.into_body();
        while let Some(frame) = self.runtime.block_on(body.frame()) {
            if let Some(data) = frame.map_err(io::Error::other)?.data_ref().filter(|data| !data.is_empty()) {
                write_chunk(stream, data)?;
            }
        }
        write_chunk(stream, b"")
    }
}

fn write_head(mut stream: &TcpStream, code: u16, content_type: &str) -> io::Result<()> {
    let retry_after = if code == 429 { "Retry-After: 1\r\n" } else { "" };
    let fields =
        format!("Content-Type: {content_type}\r\n{retry_after}Transfer-Encoding: chunked\r\nConnection: close");
    stream.write_all(format!("HTTP/1.1 {code} \r\n{fields}\r\n\r\n").as_bytes())
}

/// An empty one ends the reply.
fn write_chunk(mut stream: &TcpStream, data: &[u8]) -> io::Result<()> {
    stream.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat())
}
