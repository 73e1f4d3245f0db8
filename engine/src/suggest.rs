//! "Did you mean": the known name nearest to a misspelt one.

/// `None` if no name is near enough to be the one that was meant.
pub fn closest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (wrong, most_edits) = (wrong.to_lowercase(), wrong.chars().count().div_ceil(3).min(3));
    let (length, letters) = (wrong.chars().count(), letters_of(&wrong));
    let mut best: Option<(usize, &str)> = None;
    for name in known {
        let most = best.map_or(most_edits, |(edits, _)| edits);
        // Each letter that only one of them has takes an edit, and this is far quicker to tell.
        let others = letters_of(name);
        let lacking = (letters & !others).count_ones().max((others & !letters).count_ones());
        if lacking as usize > most || name.chars().count().abs_diff(length) > most {
            continue;
        }
        let edits = strsim::osa_distance(&wrong, &name.to_lowercase());
        if edits <= most && edits < name.len() && best.is_none_or(|best| (edits, name) < best) {
            best = Some((edits, name));
        }
    }
    best.map(|(_, name)| name)
}

/// A bit for each of its letters, in lower case. Several letters may share a bit.
fn letters_of(name: &str) -> u128 {
    name.chars()
        .flat_map(char::to_lowercase)
        .fold(0, |bits, letter| bits | 1 << (letter as u32 % 128))
}

/// Stricter than [`closest`], for where unknown names are allowed: the two differ only in case and
/// separators, or by one letter of a name that is not very short.
pub fn is_slip(written: &str, known: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let (written, known) = (bare(written), bare(known));
    strsim::osa_distance(&written, &known) <= usize::from(known.len() > 3)
}

/// Whether the two differ, but only in case or separators. `_id` is not `id`, so leading underscores count.
pub(crate) fn is_respelling(written: &str, key: &str) -> bool {
    fn bare(name: &str) -> impl Iterator<Item = char> {
        let (lead, rest) = name.split_at(name.len() - name.trim_start_matches('_').len());
        let rest = rest.chars().filter(|letter| !"_- ".contains(*letter));
        lead.chars().chain(rest).flat_map(char::to_lowercase)
    }
    written != key && bare(written).eq(bare(key))
}

/// For a warning: one letter apart, but not as sibling keys usually are.
pub fn may_be_typo(written: &str, key: &str) -> bool {
    Difference::between(written, key).is_some_and(|Difference { edit, word, at }| match edit {
        _ if word.len() < 3 => false,
        Edit::Swapped => true,
        Edit::Added(letter) => letter != b's' || at + 1 < word.len(),
        Edit::Changed => at > 0,
    })
}

/// The one edit of lower-case letters that turns a name into another.
struct Difference<'a> {
    edit: Edit,
    /// The word of the longer name in which it lies: `more` in `has_more`, `More` in `hasMore`.
    word: &'a [u8],
    /// Its position in that word.
    at: usize,
}

enum Edit {
    Swapped,
    Added(u8),
    Changed,
}

impl<'a> Difference<'a> {
    fn between(one: &'a str, other: &'a str) -> Option<Self> {
        let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
        let (short, long) = (short.as_bytes(), long.as_bytes());
        let start = short.iter().zip(long).take_while(|(a, b)| a == b).count();
        let letter = u8::is_ascii_lowercase;
        let edit = match (&short[start..], &long[start..]) {
            (rest, [added, tail @ ..]) if rest == tail && letter(added) => Edit::Added(*added),
            ([a, ..], [b, ..]) if !letter(a) || !letter(b) => return None,
            ([a, b, rest @ ..], [c, d, tail @ ..]) if (a, b, rest) == (d, c, tail) => Edit::Swapped,
            ([_, rest @ ..], [_, tail @ ..]) if rest == tail => Edit::Changed,
            _ => return None,
        };
        let ends_word = |byte: &u8| byte.is_ascii() && !letter(byte);
        let before = long[..start].iter().rposition(ends_word);
        let first = before.map_or(0, |at| at + usize::from(!long[at].is_ascii_uppercase()));
        let end = long[start..].iter().position(ends_word).map_or(long.len(), |at| start + at);
        Some(Self { edit, word: &long[first..end], at: start - first })
    }
}
