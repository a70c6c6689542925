//! How many connections a BMC is given, when its TLS handshakes are as slow as a real one's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use crate::support::Site;

const HANDSHAKE: Duration = Duration::from_millis(400);

/// Passes connections on to `bmc` after a delay, and counts them. Gives its own address.
async fn slow_relay(bmc: String, opened: Arc<AtomicUsize>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            opened.fetch_add(1, Ordering::SeqCst);
            let bmc = bmc.clone();
            tokio::spawn(async move {
                tokio::time::sleep(HANDSHAKE).await;
                let mut server = TcpStream::connect(bmc).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    address
}

#[tokio::test(flavor = "multi_thread")]
async fn slow_handshakes_do_not_pile_up() {
    let site = Site::new();
    let simulator = site.serve("a-n01");
    let bmc = site.served_bmc_address();
    let opened = Arc::new(AtomicUsize::new(0));
    let relay = slow_relay(bmc.clone(), opened.clone()).await;
    site.edit("served.yaml", &bmc, &relay);

    site.run("-i served.yaml preflight a-n01 --via bmc")
        .expect(0);
    let tally = simulator.tally();
    assert!(tally["requests"].as_u64().unwrap() > 20);
    assert!(tally["most_at_once"].as_u64().unwrap() <= 4);
    // One for the service root and four for the reads. reqwest may open a spare beside each.
    let opened = opened.load(Ordering::SeqCst);
    assert!((1..=10).contains(&opened), "{opened} connections");
}
