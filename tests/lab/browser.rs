//! The HTML report in Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, PipeWriter, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sh;
use crate::support::{Daemon, Site, text, wait_until};

struct Browser {
    _process: Daemon,
    input: PipeWriter,
    output: Receiver<Value>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl Browser {
    fn open(site: &Site, file: &str) -> Self {
        let ((stdin, input), (replies, stdout)) =
            (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let line = "exec chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile --remote-debugging-pipe 3<&0 4>&1 >&2";
        let _process = Daemon::start(
            Command::new("sh")
                .args(["-c", line])
                .current_dir(site.path(""))
                .stdin(stdin)
                .stdout(stdout),
        );
        let (sender, output) = channel();
        let messages = BufReader::new(replies)
            .split(0)
            .map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
        std::thread::spawn(move || messages.for_each(|message| _ = sender.send(message)));
        let mut browser = Self {
            _process,
            input,
            output,
            session: None,
            events: Vec::new(),
        };
        let target =
            browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call(
                "Target.attachToTarget",
                json!({"targetId": target, "flatten": true}),
            )["sessionId"]
                .take(),
        );
        for domain in ["Page", "Network", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call(
            "Page.navigate",
            json!({"url": format!("file://{}", site.path(file).display())}),
        );
        wait_until("the page", || {
            browser.ask("location.protocol + document.readyState") == "file:complete"
        });
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        self.session
            .iter()
            .for_each(|session| request["sessionId"] = session.clone());
        write!(self.input, "{request}\0").unwrap();
        loop {
            let mut message = self
                .output
                .recv_timeout(Duration::from_secs(120))
                .expect("is chromium installed?");
            if message["id"] == 1 {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn ask(&mut self, expression: &str) -> Value {
        self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "returnByValue": true}),
        )["result"]["value"]
            .take()
    }

    fn findings_shown(&mut self) -> Value {
        self.ask("[...document.querySelectorAll('article')].filter(it => it.offsetParent).map(it => it.dataset.names)")
    }

    fn assert_silent(mut self) {
        self.ask("0");
        let noises = [
            "Log.entryAdded",
            "Runtime.consoleAPICalled",
            "Runtime.exceptionThrown",
            "Page.javascriptDialogOpening",
        ];
        assert_eq!(
            self.events
                .iter()
                .find(|event| noises.contains(&text(&event["method"]))),
            None
        );
        let requests = self
            .events
            .iter()
            .filter(|event| event["method"] == "Network.requestWillBeSent");
        assert_eq!(
            requests
                .map(|event| &text(&event["params"]["request"]["url"])[..5])
                .collect::<Vec<_>>(),
            ["file:"]
        );
        self.session = None;
        self.call("Browser.close", json!({}));
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_report_opens_offline_filters_and_prints_its_first_page_on_one() {
    let site = Site::new();
    let faults = "--fault a-n03:slow-gpu --fault a-n07:slow-rail --fault b-ps2:old-log-entry";
    site.run(&format!(
        "accept all --yes --timeout 5m {faults} --format html -o report.html"
    ))
    .expect(1);
    let mut browser = Browser::open(&site, "report.html");
    let sections = [
        "summary", "findings", "racks", "checks", "firmware", "stages", "nccl", "pairs", "storage",
        "soak", "drift", "journal",
    ];
    assert_eq!(
        browser.ask("[...document.querySelectorAll('section')].map(it => it.id)"),
        json!(sections)
    );
    assert_eq!(
        browser.ask("[...document.links].filter(it => !document.querySelector(it.hash)).length"),
        0
    );
    assert_eq!(browser.findings_shown(), json!(["a-n03", "a-n07", "b-ps2"]));

    browser.ask("document.getElementById('words').focus()");
    browser.call("Input.insertText", json!({"text": "A-N07"}));
    assert_eq!(browser.findings_shown(), json!(["a-n07"]));
    browser
        .ask("words.value = ''; wanted.value = 'warn'; wanted.dispatchEvent(new Event('input'))");
    assert_eq!(browser.findings_shown(), json!(["b-ps2"]));

    let printed = browser.call("Page.printToPDF", json!({}));
    site.write(
        "report.pdf",
        data_encoding::BASE64
            .decode(text(&printed["data"]).as_bytes())
            .unwrap(),
    );
    let first_page = sh(&site, "pdftotext -l 1 report.pdf -");
    for words in [
        "Rejected",
        "SIMULATED",
        "SIMB-P8",
        "built-in pilot",
        "For the customer",
    ] {
        assert!(first_page.contains(words), "{words}");
    }
    assert!(sh(&site, "pdftotext -f 2 -l 2 report.pdf -").contains("rdma.bandwidth"));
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
