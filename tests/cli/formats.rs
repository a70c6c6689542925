//! The forms of a report, and what they make of hostile text.

use crate::snapshot;
use crate::support::{HOSTILE, Site};

#[test]
fn markup_formulas_and_escape_codes_stay_text() {
    let site = Site::new();
    site.run_with_hostile_strings();
    let shown = |format: &str| {
        let text = site
            .run(&format!("report last -v --format {format}"))
            .expect(1)
            .stdout;
        assert!(
            text.contains("alert(1)") && !text.contains('\u{1b}'),
            "{format}"
        );
        assert!(format == "json" || !text.contains('\u{202e}'), "{format}");
        text
    };
    assert!(shown("json").contains("</script>") && shown("text").contains("\\u{1b}[2J"));
    let page = shown("html");
    assert_eq!(
        [
            page.matches("<script").count(),
            page.matches("</script").count(),
            page.matches("<img").count()
        ],
        [1, 1, 0]
    );
    let junit = shown("junit");
    assert!(
        roxmltree::Document::parse(&junit)
            .unwrap()
            .descendants()
            .all(|node| !node.has_tag_name("img"))
    );

    let unescaped = regex::Regex::new(r"\\.")
        .unwrap()
        .replace_all(&shown("markdown"), "")
        .to_string();
    assert!(
        !unescaped.contains(['<', '[', '`'])
            && !unescaped.contains("://")
            && !unescaped.contains("@all"),
        "{unescaped}"
    );

    let sheet = shown("csv");
    let cells: Vec<String> = csv::Reader::from_reader(sheet.as_bytes())
        .records()
        .flat_map(|row| row.unwrap().iter().map(String::from).collect::<Vec<_>>())
        .collect();
    assert!(
        cells
            .iter()
            .any(|cell| cell.starts_with(&format!("'{}", &HOSTILE[..4])))
    );
    assert!(
        cells
            .iter()
            .flat_map(|cell| cell.split(';'))
            .all(|part| !part.starts_with(['=', '+', '@']))
    );
}

#[test]
fn a_ticket_and_a_sheet() {
    let site = Site::new();
    site.run("preflight a-n01 a-n02 --only software.driver,health.leaks --fault a-n02:old-driver")
        .expect(1);
    let markdown = site.run("report last --format markdown").expect(1).stdout;
    let moving = regex::Regex::new(r"\d{4}-\S+ \S+ UTC|[0-9a-f]{64}").unwrap();
    snapshot!("markdown", moving.replace_all(&markdown, "…").to_string());
    let sheet = site.run("report last --format csv").expect(1).stdout;
    snapshot!(
        "csv",
        sheet
            .lines()
            .filter(|line| !line.contains(",skipped,"))
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[test]
fn a_finding_on_the_page_leads_to_its_evidence() {
    let site = Site::new();
    let page = site
        .run("preflight a-n01 --fault a-n01:old-driver --fault a-n01:leak --format html")
        .expect(1)
        .stdout;
    let findings: Vec<&str> = page.split("<article").skip(1).collect();
    assert!(
        findings[0].contains("GET /redfish/v1/") && findings[0].contains("&quot;Critical&quot;")
    );
    assert!(
        findings[1].contains("nvidia-smi -q -x")
            && findings[1].contains("&lt;driver_version&gt;570.148.08")
    );
    site.write("nccl.log", "nothing")
        .run("inspect nccl.log --format html")
        .expect(3);
}
