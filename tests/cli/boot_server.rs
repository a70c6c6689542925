//! `image serve`, asked as a node would ask it, and asked for what it must refuse.

use std::io::Write;
use std::net::TcpStream;

use crate::support::booting::{ARMING, OFFER, armed};
use crate::support::{Site, assert_contains};

/// What the script says that a machine is given in place of an installer.
const FROM_DISK: &str = "boots from its disk";
/// An installer's report that it will erase the disk `vda` of the machine whose serial is S1.
const RIGHT_MACHINE: &str = "vda\nS1";

/// An HTTP response.
struct Response {
    status: u16,
    /// The status line, the headers and the body.
    whole: String,
}

/// A bare HTTP client of the boot server at this URL. It sends each path exactly as written.
struct Client(String);

impl Client {
    /// Sends `request`, which is "METHOD PATH". Each line of `headers` must end with CRLF.
    fn send(&self, request: &str, headers: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(self.0.trim_start_matches("http://")).unwrap();
        let usual_headers = "Host: boot.example\r\nConnection: close\r\n";
        write!(
            stream,
            "{request} HTTP/1.1\r\n{usual_headers}{headers}\r\n{body}"
        )
        .unwrap();
        let whole = std::io::read_to_string(stream).unwrap();
        let status = whole.split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, whole }
    }

    fn get(&self, path: &str) -> Response {
        self.send(&format!("GET /{path}"), "", "")
    }

    fn get_range(&self, path: &str, range: &str) -> Response {
        self.send(
            &format!("GET /{path}"),
            &format!("Range: bytes={range}\r\n"),
            "",
        )
    }

    /// Reports a stage of the install, as the installer does. Returns the status.
    fn report(&self, stage: &str, body: &str) -> u16 {
        let length = format!("Content-Length: {}\r\n", body.len());
        self.send(&format!("POST /nodes/n1/report/{stage}"), &length, body)
            .status
    }
}

#[test]
fn an_install_is_offered_once_and_only_to_the_armed_node() {
    let site = Site::new();
    let (server, url) = armed(&site, "");
    let client = Client(url);

    // Nothing is allowed before the offer, and neither another MAC nor a HEAD takes the offer.
    assert_contains(
        &client.get("by-mac/02-00-5e-00-53-02.ipxe").whole,
        FROM_DISK,
    );
    assert_eq!(client.get("nodes/n1/install.sh").status, 403);
    assert_eq!(client.report("started", "x"), 403);
    assert_eq!(client.report("writing", RIGHT_MACHINE), 403);
    client.send(&format!("HEAD /{OFFER}"), "", "");

    // The offer is made once, whichever loader asks.
    assert_contains(&client.get(OFFER).whole, "/nodes/n1/media/kernel");
    assert_contains(&client.get(OFFER).whole, FROM_DISK);
    assert_contains(
        &client.get("by-mac/02%3a00:5e:00:53:01.grub").whole,
        FROM_DISK,
    );

    // The stages are accepted in their order only.
    assert_contains(&client.get("nodes/n1/install.sh").whole, "serials=BOOT");
    assert_eq!(client.report("installed", "x"), 403);
    assert_eq!(client.report("started", "x"), 200);
    assert_eq!(client.report("writing", RIGHT_MACHINE), 200);
    site.run("image serve")
        .expect(2)
        .expect_stderr("another `image serve`");
    assert_eq!(client.report("installed", "x"), 200);
    assert_eq!(client.get("nodes/n1/install.sh").status, 403);
    assert_eq!(client.report("writing", RIGHT_MACHINE), 403);

    server.stop("TERM").expect(0);
    let log = site.read("serve.log");
    assert_contains(&log, "53:02 at 127.0.0.1 is not armed");
    assert_contains(&log, "n1: erasing vda");
    assert_contains(&log, "n1: installed");
}

#[test]
fn it_serves_ranges_and_nothing_but_its_own_files() {
    let site = Site::new();
    let (_server, url) = armed(&site, "");
    let client = Client(url);
    client.get(OFFER);

    let initrd = "nodes/n1/media/initrd";
    let middle = client.get_range(initrd, "32768-32777");
    assert_eq!(middle.status, 206);
    assert_contains(&middle.whole, "bytes 32768-32777/65536");
    assert!(
        middle
            .whole
            .ends_with(&format!("\r\n\r\n{}", "\0".repeat(10)))
    );
    let progress = site.read_json(ARMING).to_string();
    assert_contains(&progress, r#""download":["initrd",50]"#);

    for (range, status) in [
        ("-5", 206),
        ("65536-", 416),
        ("0-1,5-6", 200),
        ("junk", 200),
    ] {
        assert_eq!(client.get_range(initrd, range).status, status, "{range}");
    }
    let script = client.get_range("boot.ipxe", "2-5");
    assert!(script.whole.ends_with("\r\n\r\nipxe"));

    let not_served = [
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
    for path in not_served {
        assert_eq!(client.get(path).status, 404, "{path}");
    }
    assert_eq!(client.send("PUT /boot.ipxe", "", "").status, 405);
    assert_eq!(client.report("armed", "x"), 403);
    assert_eq!(client.report("started", &"x".repeat(17_000)), 400);
}

#[test]
fn another_machine_and_a_stale_arming_get_no_leave_to_erase() {
    let site = Site::new();
    let (_server, url) = armed(&site, "");
    let client = Client(url);
    let fresh = site.read_json(ARMING);

    // Once another machine has asked, even the right one is refused.
    client.get(OFFER);
    assert_eq!(client.report("started", "x"), 200);
    assert_eq!(client.report("writing", "vda\nS2"), 403);
    assert_eq!(client.report("writing", RIGHT_MACHINE), 403);
    assert_contains(&site.read(ARMING), "wrong machine");

    // A placeholder is not a serial.
    site.write(ARMING, fresh.to_string());
    client.get(OFFER);
    assert_eq!(client.report("started", "x"), 200);
    assert_eq!(client.report("writing", "vda\nTo be filled by O.E.M."), 403);

    let mut stale = fresh;
    stale["moved"] = "2020-01-01T00:00:00Z".into();
    site.write(ARMING, stale.to_string());
    assert_contains(&client.get(OFFER).whole, FROM_DISK);
}

#[test]
fn a_rehearsal_stays_on_loopback() {
    for line in [
        "image serve --dhcp lo",
        "image serve --listen 192.0.2.1:80",
        "provision a-n01 --yes --dhcp lo",
    ] {
        Site::new()
            .run(line)
            .expect(2)
            .expect_stderr("stays on loopback");
    }
}
