//! The ways in which editors and people save the same text.

/// Each way's name, and its bytes.
pub fn every_way(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let alternating = text.lines().zip(["\r\n", "\n"].iter().cycle()).map(|(line, end)| line.to_owned() + end);
    vec![
        ("CRLF", windows.clone().into()),
        ("UTF-8 with a byte order mark", marked.clone().into()),
        ("UTF-16 LE, as PowerShell writes", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("mixed line ends", alternating.collect::<String>().into()),
        ("no last line end", windows.trim_end().into()),
        ("blank lines around it", format!("\r\n{windows}  \r\n\r\n").into()),
        ("joined by `copy`, which ends with Ctrl-Z", format!("{windows}\x1a").into()),
    ]
}
