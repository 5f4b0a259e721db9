//! Reads the sections and tables of a page.

/// Returns the section of `html` with this `id`.
pub fn find_section<'a>(html: &'a str, id: &str) -> &'a str {
    html.split_once(&format!("<section id=\"{id}\"")).unwrap().1.split_once("</section>").unwrap().0
}

/// Returns the text of each row of the tables in the section `id`, with ` | ` between its cells.
pub fn list_rows(html: &str, id: &str) -> Vec<String> {
    let strip_tags = |cell: &str| cell.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect::<String>();
    let format_row = |row: &str| {
        let cells = row.split("</thead>").next().unwrap().split("</table>").next().unwrap().replace("<th", "<td");
        let cells = cells.split("<td").skip(1).map(|cell| strip_tags(cell).trim().to_owned());
        cells.collect::<Vec<_>>().join(" | ")
    };
    find_section(html, id).split("<tr>").skip(1).map(format_row).collect()
}

pub fn list_section_ids(html: &str) -> Vec<&str> {
    html.split("<section id=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}
