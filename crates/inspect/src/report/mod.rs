//! An inspection as one HTML page, whose scripts draw it from its JSON.

use crate::Inspection;

const SCRIPTS: [&str; 5] = [
    include_str!("elements.js"),
    include_str!("layout.js"),
    include_str!("graph.js"),
    include_str!("plots.js"),
    include_str!("page.js"),
];

impl Inspection {
    /// A page that needs no other file and no network.
    pub fn to_html(&self) -> String {
        // Only `<` can end a script or start a comment in it, and JSON has it only within strings.
        let data = self.to_json().replace('<', "\\u003c");
        format!(include_str!("page.html"), style = include_str!("style.css"), data = data, scripts = SCRIPTS.concat())
    }
}
