//! The HTML report in Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Daemon, Site, text, wait_until};
use crate::{sh, shell};

/// Chromium reads requests from descriptor 3, and writes its messages to descriptor 4.
const CHROMIUM: &str = "exec chromium --headless --no-sandbox --disable-gpu \
                        --user-data-dir=profile --remote-debugging-pipe 3<&0 4>&1 >&2";
/// Only one request is under way at a time, so they can all have the same id.
const REQUEST_ID: u32 = 1;

/// A headless Chromium with one page open.
struct Browser {
    _process: Daemon,
    input: PipeWriter,
    output: Receiver<Value>,
    /// The id of the page's session. Without one, requests go to the browser itself.
    session: Option<Value>,
    /// Every message so far that was not a reply.
    events: Vec<Value>,
}

/// Reads Chromium's messages in a thread. Each is JSON, and ends with a zero byte.
fn read_messages(pipe: PipeReader) -> Receiver<Value> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        for bytes in BufReader::new(pipe).split(0).map_while(Result::ok) {
            let Ok(message) = serde_json::from_slice(&bytes) else {
                break;
            };
            _ = sender.send(message);
        }
    });
    receiver
}

impl Browser {
    /// Starts Chromium, and waits until it has loaded one of the site's files.
    fn open(site: &Site, file: &str) -> Self {
        let (stdin, input) = std::io::pipe().unwrap();
        let (messages, stdout) = std::io::pipe().unwrap();
        let process = Daemon::start(shell(site, CHROMIUM).stdin(stdin).stdout(stdout));
        let mut browser = Self {
            _process: process,
            input,
            output: read_messages(messages),
            session: None,
            events: Vec::new(),
        };

        let page = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": page["targetId"], "flatten": true});
        let mut attached = browser.call("Target.attachToTarget", attach);
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Network", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }

        let url = format!("file://{}", site.path(file).display());
        browser.call("Page.navigate", json!({"url": url}));
        wait_until("the page", || {
            browser.ask("location.protocol + document.readyState") == "file:complete"
        });
        browser
    }

    /// Sends a DevTools request, and returns its result.
    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": REQUEST_ID, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.input, "{request}\0").unwrap();
        loop {
            let mut message = self
                .output
                .recv_timeout(Duration::from_secs(120))
                .expect("is chromium installed?");
            if message["id"] == REQUEST_ID {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The value of a JavaScript expression in the page.
    fn ask(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// The devices of each finding that the page's filters leave visible.
    fn findings_shown(&mut self) -> Value {
        self.ask(
            "[...document.querySelectorAll('article')]
                .filter(article => article.offsetParent)
                .map(article => article.dataset.names)",
        )
    }

    /// Asserts that the page logged nothing and loaded nothing but itself, and closes the browser.
    fn assert_silent(mut self) {
        // Any request collects the events that have not been read yet.
        self.ask("0");
        let noises = [
            "Log.entryAdded",
            "Runtime.consoleAPICalled",
            "Runtime.exceptionThrown",
            "Page.javascriptDialogOpening",
        ];
        let mut loaded = Vec::new();
        for event in &self.events {
            assert!(!noises.contains(&text(&event["method"])), "{event}");
            if event["method"] == "Network.requestWillBeSent" {
                loaded.push(text(&event["params"]["request"]["url"]));
            }
        }
        assert_eq!(loaded.len(), 1, "{loaded:?}");
        assert!(loaded[0].starts_with("file:"), "{loaded:?}");

        self.session = None;
        self.call("Browser.close", json!({}));
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_report_opens_offline_filters_and_prints_its_first_page_on_one() {
    let site = Site::new();
    site.run("init .").expect(0);
    let baseline = "inventories/baselines/gb200-shelf.yaml";
    let exception = "exceptions: [{check: health.clock, reason: No NTP yet, approver: Site lead}]";
    site.write(baseline, site.read(baseline) + exception);
    let faults = "--fault a-n03:slow-gpu --fault a-n07:slow-rail --fault b-ps2:old-log-entry \
                  --fault a-ps1:bmc-clock --fault a-ps[2-4]:old-bmc";
    site.run(&format!("accept all --yes --timeout 5m {faults}"))
        .expect(1);
    for shelf in ["a-ps2", "a-ps3", "a-ps4"] {
        let terms =
            format!("--reason 'The vendor updates {shelf} at the next visit' --expires 30d");
        site.run(&format!(
            "waive {shelf} firmware.bmc --approver 'Site lead' {terms}"
        ))
        .expect(0);
    }
    site.run("report last --format html -o report.html")
        .expect(1);
    let mut browser = Browser::open(&site, "report.html");
    let sections = [
        "summary",
        "findings",
        "racks",
        "checks",
        "firmware",
        "stages",
        "copies",
        "nccl",
        "pairs",
        "storage",
        "power-and-cooling",
        "soak",
        "drift",
        "journal",
        "inputs",
    ];
    assert_eq!(
        browser.ask("[...document.querySelectorAll('section')].map(it => it.id)"),
        json!(sections)
    );
    let broken_links = "[...document.links].filter(link => !document.querySelector(link.hash))";
    assert_eq!(browser.ask(broken_links), json!([]));
    let shown = browser.findings_shown();
    let shown = shown.as_array().unwrap();
    assert_eq!(shown[..3], ["a-n07", "a-n03", "b-ps2"]);
    assert_eq!(shown.len(), 7);

    browser.ask("document.getElementById('words').focus()");
    browser.call("Input.insertText", json!({"text": "A-N07"}));
    assert_eq!(browser.findings_shown(), json!(["a-n07"]));
    browser
        .ask("words.value = ''; wanted.value = 'warn'; wanted.dispatchEvent(new Event('input'))");
    assert_eq!(browser.findings_shown(), json!(["b-ps2"]));

    // A4 and Letter, in inches.
    for (width, height) in [(8.27, 11.69), (8.5, 11.0)] {
        let paper = json!({"paperWidth": width, "paperHeight": height});
        let printed = browser.call("Page.printToPDF", paper);
        let pdf = data_encoding::BASE64.decode(text(&printed["data"]).as_bytes());
        site.write("report.pdf", pdf.unwrap());
        let first_page = sh(&site, "pdftotext -l 1 report.pdf -");
        for words in [
            "Rejected",
            "SIMULATED",
            "built-in pilot",
            "excepted",
            "a-ps4",
            "pulsed-soak",
            "SIMB-P8",
            "For the customer",
        ] {
            assert!(first_page.contains(words), "{words} on {width} by {height}");
        }
        assert!(sh(&site, "pdftotext -f 2 -l 2 report.pdf -").contains("rdma.bandwidth"));
    }
    browser.assert_silent();
}

#[test]
#[ignore = "needs chromium"]
fn hostile_strings_are_text_in_the_browser() {
    let site = Site::new();
    site.run_with_hostile_strings();
    site.run("report last --format html -o report.html")
        .expect(1);
    let mut browser = Browser::open(&site, "report.html");
    assert_eq!(
        browser.ask("[document.images.length, document.scripts.length]"),
        json!([0, 1])
    );
    assert!(text(&browser.ask("document.body.innerText")).contains("<img src=x onerror=alert(1)>"));
    browser.assert_silent();
}
