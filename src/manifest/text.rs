//! Bytes to text, however an editor saved them.

use crate::report::{Failure, Location, Result};

/// The largest file that is read. Big charts render to about 5 MB.
pub const MAX_FILE_BYTES: usize = 32 << 20;

pub fn check_size(bytes: &[u8], file: &Location) -> Result<()> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Failure::input(file, format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20))
            .hint("split it into several files"));
    }
    Ok(())
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. The text has no mark, and LF line ends.
pub fn decode(bytes: &[u8], file: &Location) -> Result<String> {
    check_size(bytes, file)?;
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes).ok_or_else(|| not_text(file)),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes).ok_or_else(|| not_text(file)),
        _ => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = 1 + bytes.iter().take(error.valid_up_to()).filter(|byte| **byte == b'\n').count();
            not_text(&file.at(line))
        }),
    }?;
    if text.contains('\0') {
        return Err(not_text(file));
    }
    let text = text.trim_start_matches('\u{feff}');
    // Windows' `copy` ends the files that it joins with Ctrl-Z.
    let text = text.strip_suffix('\x1a').unwrap_or(text);
    // Files joined with `cat` have a mark at the start of each part.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    odd.is_empty().then(|| char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok())?
}

fn not_text(location: &Location) -> Failure {
    Failure::input(location, "this is not UTF-8, nor UTF-16 with a byte order mark").hint("save the file as UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let windows = "\u{feff}a: é\r\nb: 2\r\n";
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [windows.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes, &Location::file("f")).unwrap(), "a: é\nb: 2\n");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        let failure = decode(b"a: 1\nb: \xe9\n", &Location::file("f")).unwrap_err();
        assert!(failure.message.starts_with("f:2: this is not UTF-8"), "{failure}");
    }
}
