//! The status page, as Chromium shows and prints it.

use crate::sh;
use crate::support::{Site, assert_contains, assert_lacks};

#[test]
#[ignore = "needs chromium"]
fn the_status_page_prints_its_overview_and_the_chosen_rack_on_one_sheet() {
    let site = Site::new();
    site.run_with_hostile_strings();
    site.run("note a-n01 firmware.bios --owner '<b>Vendor</b>'")
        .expect(0);
    site.run("status --format html -o status.html").expect(0);
    assert_contains(&site.read("status.html"), "href=\"#rack.rack-a\"");

    let printed = sh(
        &site,
        "chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile \
         --no-pdf-header-footer --print-to-pdf=status.pdf \"file://$PWD/status.html#rack.rack-a\" \
         >&2 && pdftotext -l 1 status.pdf - | tr '\\n' ' '",
    );
    for words in [
        "SIMULATED",
        "0 of 2 racks accepted",
        "Progress by day",
        "firmware.bios",
        "<b>Vendor</b>",
        "a-ps8",
        "onerror=alert(1)>",
    ] {
        assert_contains(&printed, words);
    }
    assert_lacks(&printed, "b-ps8");
}
