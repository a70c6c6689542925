//! `image serve`, asked as a node would ask it, and as nobody should.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::Site;
use crate::support::booting::{ARMING, OFFER, armed};

/// The path goes as it is written. Gives the status and the whole response.
fn ask(url: &str, request: &str, more: &str) -> (u16, String) {
    let (mut stream, mut answer) = (
        TcpStream::connect(url.trim_start_matches("http://")).unwrap(),
        String::new(),
    );
    let more = if more.contains("\r\n\r\n") {
        more.into()
    } else {
        format!("{more}\r\n")
    };
    write!(
        stream,
        "{request} HTTP/1.1\r\nHost: boot.example\r\nConnection: close\r\n{more}"
    )
    .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer)
}

fn report(url: &str, stage: &str, text: &str) -> u16 {
    ask(
        url,
        &format!("POST /nodes/n1/report/{stage}"),
        &format!("Content-Length: {}\r\n\r\n{text}", text.len()),
    )
    .0
}

#[test]
fn an_install_is_offered_once_and_only_to_the_armed_node() {
    let site = Site::new();
    let (server, url) = armed(&site, "");
    let get = |path: &str| ask(&url, &format!("GET /{path}"), "");
    assert!(
        get("by-mac/02-00-5e-00-53-02.ipxe")
            .1
            .contains("boots from its disk")
    );
    assert_eq!(
        [
            get("nodes/n1/install.sh").0,
            report(&url, "started", "x"),
            report(&url, "writing", "vda\nS1")
        ],
        [403; 3]
    );
    ask(&url, &format!("HEAD /{OFFER}"), "");

    assert!(get(OFFER).1.contains("/nodes/n1/media/kernel"));
    assert!(get(OFFER).1.contains("boots from its disk"));
    assert!(
        get("by-mac/02%3a00:5e:00:53:01.grub")
            .1
            .contains("boots from its disk")
    );
    assert!(get("nodes/n1/install.sh").1.contains("serials=BOOT"));
    assert_eq!(
        [
            report(&url, "installed", "x"),
            report(&url, "started", "x"),
            report(&url, "writing", "vda\nS1")
        ],
        [403, 200, 200]
    );
    assert!(
        site.run("image serve")
            .expect(2)
            .stderr
            .contains("another `image serve`")
    );
    assert_eq!(
        [
            report(&url, "installed", "x"),
            get("nodes/n1/install.sh").0,
            report(&url, "writing", "vda\nS1")
        ],
        [200, 403, 403]
    );

    server.stop("TERM").expect(0);
    let log = site.read("serve.log");
    assert!(
        [
            "53:02 at 127.0.0.1 is not armed",
            "n1: erasing vda",
            "n1: installed"
        ]
        .iter()
        .all(|it| log.contains(it)),
        "{log}"
    );
}

#[test]
fn it_serves_ranges_and_nothing_but_its_own_files() {
    let site = Site::new();
    let (_server, url) = armed(&site, "");
    ask(&url, &format!("GET /{OFFER}"), "");
    let range = |range: &str| {
        ask(
            &url,
            "GET /nodes/n1/media/initrd",
            &format!("Range: bytes={range}\r\n"),
        )
    };
    let (status, part) = range("32768-32777");
    assert!(
        status == 206
            && part.contains("bytes 32768-32777/65536")
            && part.ends_with(&format!("\r\n\r\n{}", "\0".repeat(10)))
    );
    assert!(
        site.read(ARMING)
            .replace([' ', '\n'], "")
            .contains(r#""download":["initrd",50]"#)
    );
    assert_eq!(
        [
            range("-5").0,
            range("65536-").0,
            range("0-1,5-6").0,
            range("junk").0
        ],
        [206, 416, 200, 200]
    );
    assert!(
        ask(&url, "GET /boot.ipxe", "Range: bytes=2-5\r\n")
            .1
            .ends_with("\r\n\r\nipxe")
    );

    let paths = [
        "inventory.yaml",
        "../inventory.yaml",
        "nodes/n1/../../ops.pub",
        "nodes/n1/media/..%2f..%2fops.pub",
        "nodes/../n1/install.sh",
        "/etc/passwd",
        "dnsmasq.conf",
        "by-mac/../boot.ipxe",
        "nodes/n1/%ff",
        "",
    ];
    paths
        .iter()
        .for_each(|path| assert_eq!(ask(&url, &format!("GET /{path}"), "").0, 404, "{path}"));
    assert_eq!(
        [
            ask(&url, "PUT /boot.ipxe", "").0,
            report(&url, "armed", "x"),
            report(&url, "started", &"x".repeat(17_000))
        ],
        [405, 403, 400]
    );
}

#[test]
fn another_machine_and_a_stale_arming_get_no_leave_to_erase() {
    let site = Site::new();
    let (_server, url) = armed(&site, "");
    let fresh = site.read(ARMING);
    ask(&url, &format!("GET /{OFFER}"), "");
    assert_eq!(
        [
            report(&url, "started", "x"),
            report(&url, "writing", "vda\nS2"),
            report(&url, "writing", "vda\nS1")
        ],
        [200, 403, 403]
    );
    assert!(site.read(ARMING).contains("wrong machine"));

    site.write(ARMING, &fresh);
    ask(&url, &format!("GET /{OFFER}"), "");
    assert_eq!(
        [
            report(&url, "started", "x"),
            report(&url, "writing", "vda\nTo be filled by O.E.M.")
        ],
        [200, 403]
    );

    let mut stale: serde_json::Value = serde_json::from_str(&fresh).unwrap();
    stale["moved"] = "2020-01-01T00:00:00Z".into();
    site.write(ARMING, stale.to_string());
    assert!(
        ask(&url, &format!("GET /{OFFER}"), "")
            .1
            .contains("boots from its disk")
    );
}

#[test]
fn a_rehearsal_stays_on_loopback() {
    for command in [
        "image serve --dhcp lo",
        "image serve --listen 192.0.2.1:80",
        "provision a-n01 --yes --dhcp lo",
    ] {
        assert!(
            Site::new()
                .run(command)
                .expect(2)
                .stderr
                .contains("stays on loopback")
        );
    }
}
