//! Markdown tables that line up in a terminal too, printed a row at a time.

pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    /// Prints the caption and the head. Each column is a title with the width that its cells are expected to need.
    pub fn begin(caption: &str, columns: &[(&str, usize)]) -> Self {
        let table = Self { widths: columns.iter().map(|(title, width)| title.len().max(*width)).collect() };
        println!("\n{caption}\n");
        table.print(columns.iter().map(|(title, _)| title.to_string()));
        table.print(table.widths.iter().map(|&width| "-".repeat(width)));
        table
    }

    pub fn print(&self, cells: impl IntoIterator<Item = String>) {
        let padded = cells.into_iter().zip(&self.widths).map(|(cell, &width)| format!("{cell:width$}"));
        println!("| {} |", padded.collect::<Vec<_>>().join(" | "));
    }
}
