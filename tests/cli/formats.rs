//! The forms of a report, and what they make of hostile text.

use crate::snapshot;
use crate::support::{HOSTILE, Site, assert_contains, assert_lacks, replace_pattern};

/// The last run's report in one format. It must show [`HOSTILE`], without its control characters.
fn hostile_report(site: &Site, format: &str) -> String {
    let line = format!("report last -v --format {format}");
    let report = site.run(&line).expect(1).stdout;
    assert!(report.contains("alert(1)"), "{format}");
    assert!(!report.contains('\u{1b}'), "{format}");
    if format != "json" {
        assert!(!report.contains('\u{202e}'), "{format}");
    }
    report
}

/// Every cell of a CSV file below its header.
fn cells(sheet: &str) -> Vec<String> {
    let mut cells = Vec::new();
    for row in csv::Reader::from_reader(sheet.as_bytes()).records() {
        cells.extend(row.unwrap().iter().map(String::from));
    }
    cells
}

#[test]
fn markup_formulas_and_escape_codes_stay_text() {
    let site = Site::new();
    site.run_with_hostile_strings();
    assert_contains(&hostile_report(&site, "json"), "</script>");
    assert_contains(&hostile_report(&site, "text"), "\\u{1b}[2J");

    // The page's one script is its own.
    let page = hostile_report(&site, "html");
    assert_eq!(page.matches("<script").count(), 1);
    assert_eq!(page.matches("</script").count(), 1);
    assert_eq!(page.matches("<img").count(), 0);

    let junit = hostile_report(&site, "junit");
    let document = roxmltree::Document::parse(&junit).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("img")));

    let without_escapes = replace_pattern(&hostile_report(&site, "markdown"), r"\\.", "");
    for markup in ["<", "[", "`", "://", "@all"] {
        assert_lacks(&without_escapes, markup);
    }

    // Some spreadsheets split cells at semicolons, so no formula may follow one either.
    let cells = cells(&hostile_report(&site, "csv"));
    let quoted_formula = format!("'{}", &HOSTILE[..4]);
    assert!(cells.iter().any(|cell| cell.starts_with(&quoted_formula)));
    for part in cells.iter().flat_map(|cell| cell.split(';')) {
        assert!(!part.starts_with(['=', '+', '@']), "{part}");
    }
}

#[test]
fn a_ticket_and_a_sheet() {
    let site = Site::new();
    site.run("preflight a-n01 a-n02 --only software.driver,health.leaks --fault a-n02:old-driver")
        .expect(1);
    let markdown = site.run("report last --format markdown").expect(1).stdout;
    let time_or_hash = r"\d{4}-\S+ \S+ UTC|[0-9a-f]{64}";
    snapshot!("markdown", replace_pattern(&markdown, time_or_hash, "…"));
    let sheet = site.run("report last --format csv").expect(1).stdout;
    let mut rows: Vec<&str> = sheet.lines().collect();
    rows.retain(|row| !row.contains(",skipped,"));
    snapshot!("csv", rows.join("\n"));
}

#[test]
fn a_finding_on_the_page_leads_to_its_evidence() {
    let site = Site::new();
    let page = site
        .run("preflight a-n01 --fault a-n01:old-driver --fault a-n01:leak --format html")
        .expect(1)
        .stdout;
    let findings: Vec<&str> = page.split("<article").skip(1).collect();
    assert!(findings[0].contains("GET /redfish/v1/"));
    assert!(findings[0].contains("&quot;Critical&quot;"));
    assert!(findings[1].contains("nvidia-smi -q -x"));
    assert!(findings[1].contains("&lt;driver_version&gt;570.148.08"));
    site.write("nccl.log", "nothing")
        .run("inspect nccl.log --format html")
        .expect(3);
}
