use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::time::{Instant, sleep};

use super::limits::Limits;
use super::*;
use crate::Endpoint;

type Link = (Sender, Receiver);

const WORKER: &[u8] = b"toolyard-link worker 1 0.1.0\n";
const HOST: &[u8] = b"toolyard-link host 1 0.1.0\n";
const MINUTE: Duration = Duration::from_secs(60);

async fn host_on(stream: DuplexStream) -> Result<Link, Error> {
    let (reader, writer) = split(stream);
    Endpoint::stream(reader, writer).connect().await
}

async fn worker_on(stream: DuplexStream) -> Result<Link, Error> {
    let (reader, writer) = split(stream);
    accept(reader, writer).await
}

/// A host and a worker, joined by a stream that holds so many bytes.
async fn pair(capacity: usize) -> (Link, Link) {
    let (near, far) = duplex(capacity);
    let (host, worker) = tokio::join!(host_on(near), worker_on(far));
    (host.unwrap(), worker.unwrap())
}

/// The near end of a stream whose far end has already said this.
async fn after(said: &[u8]) -> (DuplexStream, DuplexStream) {
    let (near, mut far) = duplex(4 << 20);
    far.write_all(said).await.unwrap();
    (near, far)
}

async fn host_and_raw_worker() -> (Link, DuplexStream) {
    let (near, far) = after(WORKER).await;
    (host_on(near).await.unwrap(), far)
}

async fn next(receiver: &mut Receiver) -> Value {
    receiver.recv().await.unwrap().0
}

async fn loss(receiver: &mut Receiver) -> Lost {
    receiver.recv::<Value>().await.map(|_| ()).unwrap_err()
}

#[tokio::test]
async fn messages_of_any_length_keep_their_order_through_a_narrow_stream() {
    let ((host, _unread), (_, mut worker)) = pair(1000).await;
    let lengths = [0, 1, 997, 998, 70_000, 5, 600_000, 2, 600_000, 600_001, 3];
    for length in lengths {
        host.send(&"x".repeat(length)).unwrap();
    }
    for length in lengths {
        let (text, bytes) = worker.recv::<String>().await.unwrap();
        assert_eq!((text.len(), bytes), (length, length + 2));
    }
}

#[tokio::test]
async fn a_recv_that_is_cancelled_loses_nothing() {
    let ((host, _unread), (_, mut worker)) = pair(4096).await;
    host.send(&"x".repeat(2 << 20)).unwrap();
    let text = loop {
        tokio::select! {
            biased;
            received = worker.recv::<String>() => break received.unwrap().0,
            () = tokio::task::yield_now() => {}
        }
    };
    assert_eq!(text.len(), 2 << 20);
}

#[tokio::test]
async fn noise_before_the_greeting_is_skipped() {
    let noises: [&[u8]; 4] = [
        b"Welcome!\r\n\n{\"json\": true}\n",
        b"no newline",
        b"\xff\xfe\0\x1b[2J",
        b"toolyard-link is mentioned here\ntoolyard-link ",
    ];
    for noise in noises {
        let (near, _far) = after(&[noise, WORKER, b"7\n"].concat()).await;
        let (_, mut host) = host_on(near).await.unwrap();
        assert_eq!(next(&mut host).await, 7);
    }
}

#[tokio::test]
async fn endless_noise_is_given_up_on() {
    for byte in [b'x', b'\n'] {
        let endpoint = Endpoint::stream(tokio::io::repeat(byte), tokio::io::sink());
        let error = endpoint.connect().await.err().unwrap().to_string();
        assert!(error.contains("no greeting") && error.len() < 3000, "{error}");
    }
}

#[tokio::test]
async fn a_mismatch_names_both_sides_on_both_sides() {
    let (near, _far) = after(b"toolyard-link worker 99 7.0.0 more words\n").await;
    let error = host_on(near).await.err().unwrap().to_string();
    let ours = format!("toolyard {}, which speaks protocol {PROTOCOL}", env!("CARGO_PKG_VERSION"));
    let theirs = "toolyard 7.0.0, which speaks protocol 99";
    assert!(error.contains(&format!("host is {ours}, but the worker is {theirs}")), "{error}");

    let (near, mut far) = after(b"toolyard-link host 99 7.0.0\n").await;
    let error = worker_on(near).await.err().unwrap().to_string();
    assert!(error.contains(&format!("host is {theirs}, but the worker is {ours}")), "{error}");
    let mut said = String::new();
    far.read_to_string(&mut said).await.unwrap();
    assert!(said.starts_with("toolyard-link worker"), "the host must be able to tell too");
}

#[tokio::test]
async fn a_host_that_leaves_without_a_word_is_only_the_end_of_the_stream() {
    let (_, mut worker) = accept(tokio::io::empty(), tokio::io::sink()).await.unwrap();
    assert!(loss(&mut worker).await.is_end_of_stream());
    let error = accept(&b"hello\n"[..], tokio::io::sink()).await.err().unwrap().to_string();
    assert!(error.contains("no host answered") && error.contains("hello"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn both_sides_notice_a_dead_link_within_fifteen_seconds() {
    let (host, _silent) = host_and_raw_worker().await;
    let (near, _silent) = after(HOST).await;
    for (sender, mut receiver) in [host, worker_on(near).await.unwrap()] {
        let started = Instant::now();
        let lost = loss(&mut receiver).await;
        assert!((10..15).contains(&started.elapsed().as_secs()), "{:?}", started.elapsed());
        assert!(lost.to_string().contains("nothing came") && !lost.is_end_of_stream());
        assert_eq!(sender.send(&1), Err(SendError::Closed));
    }
}

#[tokio::test(start_paused = true)]
async fn heartbeats_keep_an_idle_link_open_even_if_one_side_is_not_listening() {
    let ((host, mut from_worker), (worker, mut from_host)) = pair(16).await;
    tokio::select! {
        lost = loss(&mut from_worker) => panic!("{lost}"),
        () = sleep(10 * MINUTE) => {}
    }
    host.send(&1).unwrap();
    worker.send(&2).unwrap();
    assert_eq!((next(&mut from_host).await, next(&mut from_worker).await), (json!(1), json!(2)));
}

#[tokio::test(start_paused = true)]
async fn time_in_which_this_side_did_not_run_is_no_silence() {
    let ((_, mut host), mut far) = host_and_raw_worker().await;
    let pause_and_answer = async {
        tokio::time::advance(10 * MINUTE).await;
        sleep(Duration::from_secs(2)).await;
        far.write_all(b"1\n").await.unwrap();
    };
    assert_eq!(tokio::join!(next(&mut host), pause_and_answer).0, 1);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_takes_minutes_to_arrive_is_no_silence() {
    let ((_, mut host), mut far) = host_and_raw_worker().await;
    let trickle = async {
        for byte in b"\"slow, but on its way\"\n" {
            sleep(Duration::from_secs(10)).await;
            far.write_all(&[*byte]).await.unwrap();
        }
    };
    assert_eq!(tokio::join!(next(&mut host), trickle).0, "slow, but on its way");
}

#[tokio::test]
async fn a_line_without_end_closes_the_link() {
    let reader = WORKER.chain(tokio::io::repeat(b'x'));
    let (_, mut host) = Endpoint::stream(reader, tokio::io::sink()).connect().await.unwrap();
    assert!(loss(&mut host).await.to_string().contains("more than 64 MiB"));
}

#[tokio::test]
async fn a_short_message_that_would_be_huge_once_parsed_closes_the_link() {
    let ((_, mut host), mut far) = host_and_raw_worker().await;
    far.write_all(format!("[{}0]\n", r#"{"":0},"#.repeat(300_000)).as_bytes()).await.unwrap();
    assert!(loss(&mut host).await.to_string().contains("JSON values"));
}

#[test]
fn what_is_inside_strings_is_not_counted() {
    let limits = Limits { length: 1000, values: 16, queued: 1000 };
    assert!(limits.encode(&json!({"a": "\\", "b": "\"{[,:".repeat(50)})).is_ok());
    assert_eq!(limits.encode(&json!(["\\", {}, {}])), Err(SendError::TooLarge));
}

#[tokio::test]
async fn what_the_host_would_not_take_is_refused_by_the_sender_and_the_link_lives() {
    let ((_, mut host), (worker, _unread)) = pair(4096).await;
    let long = "x".repeat(Limits::TO_HOST.length);
    assert_eq!(worker.send(&long), Err(SendError::TooLarge));
    assert_eq!(worker.send(&vec![[0; 0]; 1_100_000]), Err(SendError::TooLarge));
    assert!(SendError::TooLarge.to_string().contains("64 MiB"));
    worker.send(&1).unwrap();
    assert_eq!(next(&mut host).await, 1);
}

#[tokio::test]
async fn the_queue_for_a_peer_that_does_not_read_is_bounded() {
    let (near, _far) = duplex(16);
    let limits = Limits { length: 1000, values: 1000, queued: 10_000 };
    let sender = Sender::start(Box::pin(near), limits, None);
    let sent = (0..100).take_while(|_| sender.send(&"x".repeat(997)).is_ok()).count();
    assert_eq!(sent, 10);
    assert!(sender.why_lost().unwrap().to_string().contains("does not read"));
}

#[tokio::test]
async fn a_line_that_is_no_message_is_shown_safely() {
    let ((sender, mut host), mut far) = host_and_raw_worker().await;
    far.write_all(b"\x1b[2Jstray\n1\n").await.unwrap();
    for _ in 0..2 {
        assert!(loss(&mut host).await.to_string().ends_with("\\u{1b}[2Jstray"));
    }
    assert!(sender.is_closed());
}

#[tokio::test]
async fn finishing_delivers_what_is_queued_and_then_the_end() {
    let ((host, _unread), (_, mut worker)) = pair(64).await;
    host.send(&"x".repeat(100_000)).unwrap();
    let read = async { (next(&mut worker).await, loss(&mut worker).await) };
    let ((), (message, lost)) = tokio::join!(host.finish(), read);
    assert!(message.as_str().unwrap().len() == 100_000 && lost.is_end_of_stream());
}

#[tokio::test(start_paused = true)]
async fn finishing_does_not_wait_for_ever_for_a_peer_that_does_not_read() {
    let ((host, _unread), _deaf) = pair(64).await;
    host.send(&"x".repeat(100_000)).unwrap();
    tokio::time::timeout(MINUTE, host.finish()).await.unwrap();
}

#[tokio::test]
async fn closing_or_dropping_ends_the_link_for_both_sides() {
    let ((host, mut from_worker), (_, mut from_host)) = pair(64).await;
    let (lost, ()) = tokio::join!(loss(&mut from_worker), async { host.close("it lied") });
    assert_eq!(lost.to_string(), "it lied");
    assert!(loss(&mut from_host).await.is_end_of_stream());

    let ((host, from_worker), (_, mut from_host)) = pair(64).await;
    drop(from_worker);
    assert!(host.is_closed() && loss(&mut from_host).await.is_end_of_stream());
}

#[tokio::test]
async fn a_dialled_endpoint_reconnects_and_a_stream_says_that_it_cannot() {
    let dialled = Endpoint::dial(|| async { Ok((WORKER, tokio::io::sink())) });
    assert!(dialled.connect().await.is_ok() && dialled.connect().await.is_ok());
    let stream = Endpoint::stream(WORKER, tokio::io::sink());
    assert!(stream.connect().await.is_ok());
    assert!(stream.connect().await.err().unwrap().to_string().contains("cannot reconnect"));
}
