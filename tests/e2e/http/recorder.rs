//! A web server on loopback that remembers what it is sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    pub method: String,
    /// With its query.
    pub path: String,
    /// Each as `Name: value`.
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

/// Answers everything with 200 and `{}`.
pub struct Recorder {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    stopped: Arc<AtomicBool>,
}

impl Recorder {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let recorder = Self { url, received: Arc::default(), stopped: Arc::default() };
        let (received, stopped) = (recorder.received.clone(), recorder.stopped.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let received = received.clone();
                std::thread::spawn(move || serve(&stream, &received));
            }
        });
        recorder
    }

    /// Everything since the last call. A request is here before its client has the answer.
    pub fn take(&self) -> Vec<Received> {
        std::mem::take(&mut self.received.lock().unwrap())
    }

    /// The requests not yet taken that are not reads.
    pub fn writes(&self) -> Vec<Received> {
        self.received.lock().unwrap().iter().filter(|request| !request.is_read()).cloned().collect()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

impl Received {
    pub fn is_read(&self) -> bool {
        ["GET", "HEAD", "OPTIONS"].contains(&self.method.to_uppercase().as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.headers.iter().filter_map(|header| header.split_once(':'));
        fields.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

fn serve(mut stream: &TcpStream, received: &Mutex<Vec<Received>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let first = line(&mut reader)?;
    let [method, path, _] = first.split(' ').collect::<Vec<_>>()[..] else { return Ok(()) };
    let headers = std::iter::from_fn(|| line(&mut reader).ok().filter(|line| !line.is_empty())).collect();
    let mut request = Received { method: method.into(), path: path.into(), headers, body: Vec::new() };
    if request.header("expect").is_some() {
        stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let length = request.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    reader.by_ref().take(length).read_to_end(&mut request.body)?;
    while request.header("transfer-encoding").is_some() {
        let length = u64::from_str_radix(&line(&mut reader)?, 16).unwrap_or(0);
        reader.by_ref().take(length).read_to_end(&mut request.body)?;
        line(&mut reader)?;
        if length == 0 {
            break;
        }
    }
    let body = if method == "HEAD" { "" } else { "{}" };
    received.lock().unwrap().push(request);
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{body}"
    )
}
